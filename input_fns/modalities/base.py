"""What it takes to learn from, and to serve, one kind of input."""

import abc
import dataclasses
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.schema import Encoding, Schema
from input_fns.sources.source import Column, Layout, Rows
from input_fns.store.order import example_stream
from input_fns.store.shards import Shards, Tensors

# Stored columns that are no input. The first two stand beside every modality's own.
LABEL = "label"  # int64: a place in the schema's labels, or -1 for one that is not there
HASH = "hash"  # of the inputs
TARGET_PREFIX = "target"  # labels that are not classes
SIZE = f"{TARGET_PREFIX}_count"  # int64: the tokens in each example of an ordered modality


def inputs_among(stored: Tensors) -> Tensors:
    return {n: v for n, v in stored.items() if not n.startswith((LABEL, HASH, TARGET_PREFIX))}


@dataclasses.dataclass(frozen=True)
class Input:
    """One input of an export."""

    name: str
    dtype: tf.DType
    shape: tuple[int | None, ...] = ()  # after the batch dimension
    column: str | None = None  # where its values are in the user's files
    missing: str | float | None = None  # what to send for a missing value


class Modality(abc.ABC):
    """Training and the export reach the model by two paths, which share `encode`.

    training:  Rows -> store -> the cache -> load -> encode -> features
    serving:   Rows -> request -> the export's inputs -> receive -> encode -> features
    """

    has_classes = True  # whether `Rows.labels` gives each example one class
    is_ordered = False  # whether the cache keeps the source's order, and holds out its end

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.layout = Layout.from_json(schema["layout"])
        self.encoding = Encoding(**schema["encoding"])

    def path(self, name: str) -> str:
        return os.path.join(self.schema["directory"], name)

    @abc.abstractmethod
    def store(self, rows: Rows) -> Tensors:
        """Dense columns [N, ...] for the cache. They may not depend on anything fitted."""

    def storage_key(self) -> Any:
        """Whatever `store` depends on besides the layout, as JSON."""
        return None

    @abc.abstractmethod
    def fit(self, training: Shards) -> dict[str, Any]:
        """Finds statistics, as JSON, and writes any vocabulary into the schema's directory."""

    def epoch_size(self, training: Shards) -> int:
        """How many rows of `training_batches` make one pass. It is asked after `fit`."""
        return training.examples

    def training_batches(
        self, shards: Shards, batch_size: int, seed: int | None, start: int
    ) -> tf.data.Dataset:
        """Endless batches of stored columns, after the first `start` rows. None: no shuffling."""
        return example_stream(shards, seed, start).rebatch(batch_size, drop_remainder=True)

    def evaluation_batches(self, shards: Shards, batch_size: int) -> tf.data.Dataset:
        """Batches of stored columns that cover the data once."""
        return tf.data.Dataset.range(len(shards.counts)).map(shards.load).rebatch(batch_size)

    def load(self, stored: Tensors) -> Tensors:
        return stored

    def labels(self, stored: Tensors) -> Any:
        return stored[LABEL]

    @abc.abstractmethod
    def inputs(self) -> list[Input]:
        """The export's inputs."""

    @abc.abstractmethod
    def request(self, rows: Rows) -> Mapping[str, np.ndarray]:
        """A value for each of `inputs`."""

    def made_up_request(self) -> Mapping[str, np.ndarray]:
        """A batch of one that the export answers. No training row is in it."""
        return self.request(Rows({one.name: _made_up(one) for one in self.layout.inputs}))

    def parse_examples(self, serialized: tf.Tensor) -> Tensors:
        """The export's inputs from `tf.Example`s whose features are named as they are."""
        features = {
            one.name: tf.io.FixedLenFeature([], one.dtype, one.missing) for one in self.inputs()
        }
        return dict(tf.io.parse_example(serialized, features))

    def receive(self, inputs: Tensors) -> Tensors:
        return inputs

    def tables(self) -> Mapping[str, Any]:
        """Lookup tables for `encode`, which a `Dataset.map` may use but not create."""
        return {}

    @abc.abstractmethod
    def encode(self, values: Tensors, tables: Mapping[str, Any]) -> Tensors:
        """The model's features."""

    @abc.abstractmethod
    def show(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """One stored example for a person: {"inputs": {name: text}, "image_png": base64}."""


def _made_up(column: Column) -> Any:
    if column.kind == "number":
        return np.ones(1, np.float32)
    if column.kind == "sequence":
        return [np.ones((2, *column.shape), np.float32)]
    if column.kind == "image":
        return np.arange(0, 256, 4, dtype=np.uint8).reshape(1, 8, 8, 1)
    return np.array(["example" if column.kind == "category" else "an example text"], object)
