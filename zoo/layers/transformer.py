"""A stack of Transformer layers (Vaswani et al., 2017), over packed tokens [N, hidden]."""

import dataclasses
from collections.abc import Callable, Sequence

import tensorflow as tf

from hooks import signals
from zoo.layers.activation import gelu
from zoo.layers.attention import SMALL, attention_after, attention_of_first, self_attention
from zoo.layers.dense import dense
from zoo.layers.dropout import dropout
from zoo.layers.normalisation import layer_norm
from zoo.layers.packing import Packing
from zoo.layers.variables import constant, variable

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
    drops_attended: bool = True  # whether `dropout` follows attention too, as in BERT
    activation: str = "gelu"
    epsilon: float = 1e-12
    causal: bool = False  # a token sees only those up to itself
    pre_norm: bool = False  # as in GPT-2, which also normalises the result; else as in BERT
    layer_scale: bool = False  # a learnt factor for each unit of a branch (Touvron et al., 2021)
    frozen_layers: int = 0  # the first few, which run as they do in evaluation
    lora_rank: int = 0  # of an adapter beside each kernel of the others, in training

    def __call__(
        self,
        x: tf.Tensor,
        packing: Packing,
        training: bool,
        *,
        first_only: bool = False,
        bias: tf.Tensor | None = None,
    ) -> tf.Tensor:
        """[N, hidden] -> the same; with `first_only`, [B, hidden] of each sequence's first.

        `bias` [heads, T, T] is added to the attention logits.
        """
        if first_only and bias is not None:
            return packing.first(self(x, packing, training, bias=bias))
        for number in range(1, self.layers + 1):
            learns = training and number > self.frozen_layers
            with tf.compat.v1.variable_scope(f"layer{number}") as scope:
                with tf.compat.v1.variable_scope("attention"):
                    x = self._attend(x, packing, learns, first_only and number == self.layers, bias)
                x = self._feed_forward(x, learns)
                if number > self.frozen_layers:  # or the hooks would run a network that is cached
                    signals.record_activation(scope.name, x)
        return self._normed_first(x)

    def extend(self, x: tf.Tensor, past: Sequence[tf.Tensor]) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """The next tokens [n, hidden] of one causal sequence, given each layer's keys and values.

        Those are [2, heads, earlier tokens, size], and come back with the new ones added.
        """
        present = []
        for number, earlier in enumerate(past, start=1):
            with tf.compat.v1.variable_scope(f"layer{number}"):
                with tf.compat.v1.variable_scope("attention"):
                    mixed, keys_and_values = attention_after(self._normed_first(x), earlier)
                    x = self._add_residual(x, mixed, False)
                x = self._feed_forward(x, False)
            present.append(keys_and_values)
        return self._normed_first(x), present

    def _attend(
        self,
        x: tf.Tensor,
        packing: Packing,
        training: bool,
        first_only: bool,
        bias: tf.Tensor | None,
    ) -> tf.Tensor:
        settings = (packing, self.heads, self.attention_dropout, training)
        rank = self.lora_rank * training
        if not first_only:
            mixed = self_attention(
                self._normed_first(x), *settings, causal=self.causal, bias=bias, lora_rank=rank
            )
            return self._add_residual(x, mixed, training, self.drops_attended)
        assert not self.causal and not self.pre_norm
        first = packing.first(x)
        mixed = attention_of_first(first, x, *settings, rank)
        return self._add_residual(first, mixed, training, self.drops_attended)

    def _feed_forward(self, x: tf.Tensor, training: bool) -> tf.Tensor:
        with tf.compat.v1.variable_scope("feed_forward"):
            size = self.intermediate_size
            wide = self._dense(self._normed_first(x), size, "intermediate", training)
            return self._add_residual(x, ACTIVATIONS[self.activation](wide), training)

    def _dense(
        self, x: tf.Tensor, units: int, name: str, training: bool, scale: tf.Tensor | None = None
    ) -> tf.Tensor:
        rank = self.lora_rank * training
        return dense(x, units, name, initializer=SMALL, lora_rank=rank, scale=scale)

    def _normed_first(self, x: tf.Tensor) -> tf.Tensor:
        return layer_norm(x, self.epsilon, "norm") if self.pre_norm else x

    def _add_residual(
        self, x: tf.Tensor, y: tf.Tensor, training: bool, drops: bool = True
    ) -> tf.Tensor:
        units, scale = x.shape[-1], None
        if self.layer_scale:
            scale = tf.cast(variable("scale", [units], constant(1.0)), y.dtype)
        if training or scale is None:  # a batch to learn from has more rows than the kernel has
            y = self._dense(y, units, "output", training, scale)
        else:
            y = self._dense(y, units, "output", training) * scale
        x += dropout(y, self.dropout, training and drops, "output")
        return x if self.pre_norm else layer_norm(x, self.epsilon, "norm")
