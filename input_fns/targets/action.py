"""What an agent does. A network's own form of an action is a choice.

A discrete choice counts from 0. A continuous one is a flat vector, in which -1 and 1 stand for
the bounds of each number that has both.
"""

import numpy as np
import tensorflow as tf

from input_fns.sources.source import Layout
from input_fns.sources.spaces import ACTION, ValueSpace
from input_fns.store.shards import Tensors
from input_fns.targets.target import Target


class Action(Target, name="action"):
    kind, is_per_example = ACTION, False

    @classmethod
    def of(cls, layout: Layout) -> "Action":
        return cls(layout)

    @property
    def space(self) -> ValueSpace:
        assert self.layout.spaces
        return self.layout.spaces.action

    def encode(self, stored: Tensors) -> Tensors:
        return stored

    def action_of(self, choices: tf.Tensor) -> tf.Tensor:
        if self.space.is_discrete:
            return choices + self.space.low[0] if self.space.low[0] else choices
        centre, reach = self._scale()
        low, high = (bound.astype(np.float32) for bound in self.space.bounds())
        actions = tf.reshape(choices * reach + centre, [-1, *self.space.shape])
        return tf.minimum(tf.maximum(actions, low), high)

    def choice_of(self, actions: np.ndarray) -> np.ndarray:
        if self.space.is_discrete:
            return actions - np.int64(self.space.bounds()[0])
        centre, reach = self._scale()
        flat = np.clip(actions, *self.space.bounds()).reshape(len(actions), self.space.size)
        return np.asarray((flat - centre) / reach, np.float32)

    def _scale(self) -> tuple[np.ndarray, np.ndarray]:
        low, high = (bound.ravel() for bound in self.space.bounds())
        is_bounded = np.isfinite(high - low) & (high > low)
        low, high = np.where(is_bounded, low, -1), np.where(is_bounded, high, 1)
        return ((low + high) / 2).astype(np.float32), ((high - low) / 2).astype(np.float32)
