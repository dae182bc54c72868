"""A new kind of feature: a colour such as #ff8000 becomes its three channels, centred."""

import dataclasses

import numpy as np
import tensorflow as tf

from input_fns.features.feature import TableFeature


@dataclasses.dataclass(frozen=True)
class ColourSettings:
    gamma: float = 1.0


@dataclasses.dataclass(frozen=True)
class FittedColours:
    mean: tuple[float, ...]


class Colours(TableFeature, name="colour"):
    kind, key = "colour", "colours"
    example = np.array(["#808080"], object)
    settings: ColourSettings
    fitted: FittedColours

    def fit(self, training):
        channels = np.concatenate([self._levels(batch) for batch in training.batches([self.key])])
        return FittedColours(tuple(channels.mean(axis=0).tolist()))

    def encode(self, values, tables):
        return {self.key: self._levels(values) - self.fitted.mean}

    def _levels(self, values):
        return _channels(values[self.key]) ** self.settings.gamma


def _channels(cells):
    """[B, columns] -> [B, 3 * columns], from 0 to 1."""
    letters = tf.cast(
        tf.io.decode_raw(tf.strings.lower(cells), tf.uint8, fixed_length=7), "float32"
    )
    digits = tf.where(letters > ord("9"), letters - ord("a") + 10, letters - ord("0"))[..., 1:]
    return tf.reshape(16 * digits[..., ::2] + digits[..., 1::2], [-1, 3 * cells.shape[1]]) / 255
