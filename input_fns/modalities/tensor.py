"""Whatever a user's own input_fn gives. Its features and labels reach the model_fn unchanged."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.modalities.base import TARGET_PREFIX, Input, Modality
from input_fns.sources.own_dataset import LABEL_PREFIX
from input_fns.sources.source import Rows
from input_fns.store.shards import Shards, Tensors


class TensorModality(Modality):
    def _stored_names(self) -> dict[str, str]:
        """By the user's name. A stored name is part of a file's name, so it is our own."""
        return {
            name: f"{TARGET_PREFIX if name.startswith(LABEL_PREFIX) else 'input'}{index}"
            for index, name in enumerate(sorted(self.layout.memo["specs"]))
        }

    def store(self, rows: Rows) -> Tensors:
        return {stored: tf.constant(rows.inputs[n]) for n, stored in self._stored_names().items()}

    def fit(self, training: Shards) -> dict[str, Any]:
        return {}

    def load(self, stored: Tensors) -> Tensors:
        names = self._stored_names()
        return {column.name: stored[names[column.name]] for column in self.layout.inputs}

    def labels(self, stored: Tensors) -> Any:
        labels = {
            name.removeprefix(LABEL_PREFIX): stored[stored_name]
            for name, stored_name in self._stored_names().items()
            if name.startswith(LABEL_PREFIX)
        }
        return labels.get("", labels or None)

    def inputs(self) -> list[Input]:
        specs = self.layout.memo["specs"]
        return [
            Input(column.name, tf.as_dtype(specs[column.name][0]), column.shape, column.name)
            for column in self.layout.inputs
        ]

    def made_up_request(self) -> Mapping[str, np.ndarray]:
        return {one.name: tf.zeros([1, *one.shape], one.dtype).numpy() for one in self.inputs()}

    def request(self, rows: Rows) -> Mapping[str, np.ndarray]:
        return {column.name: rows.inputs[column.name] for column in self.layout.inputs}

    def parse_examples(self, serialized: tf.Tensor) -> Tensors:
        def carried_as(dtype: tf.DType) -> tf.DType:
            return dtype if dtype == tf.string else tf.float32 if dtype.is_floating else tf.int64

        features = {
            i.name: tf.io.FixedLenFeature(i.shape, carried_as(i.dtype)) for i in self.inputs()
        }
        parsed = tf.io.parse_example(serialized, features)
        return {one.name: tf.cast(parsed[one.name], one.dtype) for one in self.inputs()}

    def encode(self, values: Tensors, tables: Mapping[str, Any]) -> Tensors:
        return dict(values)

    def show(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        texts = {name: str(value) for name, value in self.load(dict(stored)).items()}
        return {"inputs": texts, "image_png": None}
