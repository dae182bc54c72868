"""What an agent sees. Features: `observation`, float32 [B, size], or [B, height, width, channels].

Discrete values become one-hot vectors, and pixels go from 0 to 1.
"""

import numpy as np
import tensorflow as tf

from input_fns.features.feature import Arrays, Feature, Input, Tables
from input_fns.sources.source import Rows
from input_fns.sources.spaces import OBSERVATION, ValueSpace
from input_fns.store.shards import Tensors


class Observation(Feature, name="observation"):
    kind = OBSERVATION

    @property
    def space(self) -> ValueSpace:
        assert self.layout.spaces
        return self.layout.spaces.observation

    def store(self, rows: Rows) -> Tensors:
        return {OBSERVATION: tf.constant(rows.inputs[OBSERVATION])}

    def inputs(self) -> list[Input]:
        return [Input(OBSERVATION, tf.as_dtype(self.space.dtype), self.space.shape, OBSERVATION)]

    def placeholder(self) -> tf.Tensor:
        return tf.compat.v1.placeholder(self.space.dtype, [None, *self.space.shape])

    def example_request(self) -> Arrays:
        return {OBSERVATION: np.array([np.clip(0, *self.space.bounds())], self.space.dtype)}

    def raw_inputs(self) -> list[Input]:
        return []

    def parse_examples(self, serialized: tf.Tensor) -> Tensors:
        carried_as = tf.float32 if self.space.dtype == "float32" else tf.int64
        wanted = {OBSERVATION: tf.io.FixedLenFeature(self.space.shape, carried_as)}
        parsed = tf.io.parse_example(serialized, wanted)[OBSERVATION]
        return {OBSERVATION: tf.cast(parsed, self.space.dtype)}

    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        x, space = values[OBSERVATION], self.space
        if space.is_image:
            return {OBSERVATION: _channels_last(x, space)}
        if x.shape.rank != 2:
            x = tf.reshape(x, [-1, space.size])
        if space.is_discrete:
            choices = tf.unstack(tf.cast(x - space.low, tf.int32), axis=1)
            x = tf.concat(list(map(tf.one_hot, choices, space.counts())), axis=1)
        return {OBSERVATION: x}

    def describe(self) -> list[str]:
        return [f"observations that are {self.space}"]


def _channels_last(images: tf.Tensor, space: ValueSpace) -> tf.Tensor:
    """The channels are the first axis if that is the shortest, as in a stack of frames."""
    if len(space.shape) == 2:
        images = images[..., tf.newaxis]
    elif space.shape[0] < min(space.shape[1:]):
        images = tf.transpose(images, [0, 2, 3, 1])
    return tf.cast(images, tf.float32) / 255.0 if space.dtype == "uint8" else images
