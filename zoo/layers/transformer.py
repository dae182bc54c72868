"""A stack of Transformer layers (Vaswani et al., 2017), over packed tokens [N, hidden]."""

import dataclasses
from collections.abc import Callable

import tensorflow as tf

from hooks import signals
from zoo.layers.activation import gelu
from zoo.layers.attention import SMALL, attention_of_first, self_attention
from zoo.layers.dense import dense
from zoo.layers.dropout import dropout
from zoo.layers.normalisation import layer_norm
from zoo.layers.packing import Packing

ACTIVATIONS: dict[str, Callable[[tf.Tensor], tf.Tensor]] = {
    "gelu": gelu,
    "gelu_new": lambda x: tf.nn.gelu(x, approximate=True),
    "relu": tf.nn.relu,
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Transformer:
    layers: int
    heads: int
    intermediate_size: int
    dropout: float = 0.0
    attention_dropout: float = 0.0
    activation: str = "gelu"
    epsilon: float = 1e-12
    causal: bool = False  # a token sees only those up to itself
    pre_norm: bool = False  # as in GPT-2, which also normalises the result; else as in BERT

    def __call__(
        self, x: tf.Tensor, packing: Packing, training: bool, *, first_only: bool = False
    ) -> tf.Tensor:
        """[N, hidden] -> the same; with `first_only`, [B, hidden] of each sequence's first."""
        for number in range(1, self.layers + 1):
            with tf.compat.v1.variable_scope(f"layer{number}") as scope:
                with tf.compat.v1.variable_scope("attention"):
                    x = self._attend(x, packing, training, first_only and number == self.layers)
                with tf.compat.v1.variable_scope("feed_forward"):
                    x = self._feed_forward(x, training)
                signals.record_activation(scope.name, x)
        return layer_norm(x, self.epsilon, "norm") if self.pre_norm else x

    def _attend(
        self, x: tf.Tensor, packing: Packing, training: bool, first_only: bool
    ) -> tf.Tensor:
        settings = (packing, self.heads, self.attention_dropout, training)
        if not first_only:
            mixed = self_attention(self._sublayer_input(x), *settings, causal=self.causal)
            return self._add_residual(x, mixed, training)
        assert not self.causal and not self.pre_norm
        first = packing.first(x)
        return self._add_residual(first, attention_of_first(first, x, *settings), training)

    def _feed_forward(self, x: tf.Tensor, training: bool) -> tf.Tensor:
        wide = dense(
            self._sublayer_input(x), self.intermediate_size, "intermediate", initializer=SMALL
        )
        return self._add_residual(x, ACTIVATIONS[self.activation](wide), training)

    def _sublayer_input(self, x: tf.Tensor) -> tf.Tensor:
        return layer_norm(x, self.epsilon, "norm") if self.pre_norm else x

    def _add_residual(self, x: tf.Tensor, y: tf.Tensor, training: bool) -> tf.Tensor:
        y = dense(y, x.shape[-1], "output", initializer=SMALL)
        x += dropout(y, self.dropout, training, "output")
        return x if self.pre_norm else layer_norm(x, self.epsilon, "norm")
