"""The features that a user's own input_fn gives. They reach the model_fn unchanged."""

import tensorflow as tf

from input_fns.features.feature import Arrays, Feature, Input, Tables
from input_fns.sources.source import Layout, Rows
from input_fns.store.shards import Tensors


def stored_names(layout: Layout) -> dict[str, str]:
    """By the user's name. A stored name is part of a file's name, so it is our own."""
    roles = {column.name: "input" for column in layout.inputs}
    roles |= {column.name: "target" for column in layout.label_tensors}
    return {name: f"{roles[name]}{index}" for index, name in enumerate(sorted(roles))}


class OwnTensors(Feature, name="tensor"):
    kind, goes_by_name = "tensor", True

    def store(self, rows: Rows) -> Tensors:
        names = stored_names(self.layout)
        return {
            names[column.name]: tf.constant(rows.inputs[column.name]) for column in self.columns
        }

    def load(self, stored: Tensors) -> Tensors:
        names = stored_names(self.layout)
        return {column.name: stored[names[column.name]] for column in self.columns}

    def inputs(self) -> list[Input]:
        return [Input(c.name, tf.as_dtype(c.dtype), c.shape, c.name) for c in self.columns]

    def example_request(self) -> Arrays:
        return {one.name: tf.zeros([1, *one.shape], one.dtype).numpy() for one in self.inputs()}

    def raw_inputs(self) -> list[Input]:
        return []

    def parse_examples(self, serialized: tf.Tensor) -> Tensors:
        def carried_as(dtype: tf.DType) -> tf.DType:
            return dtype if dtype == tf.string else tf.float32 if dtype.is_floating else tf.int64

        features = {
            i.name: tf.io.FixedLenFeature(i.shape, carried_as(i.dtype)) for i in self.inputs()
        }
        parsed = tf.io.parse_example(serialized, features)
        return {one.name: tf.cast(parsed[one.name], one.dtype) for one in self.inputs()}

    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        return dict(values)

    def describe(self) -> list[str]:
        return [f"{column.name} {list(column.shape)}" for column in self.columns]
