"""What a language model's network gives its head."""

import dataclasses
from collections.abc import Callable

import tensorflow as tf

from input_fns.features.stream import END_OF_LINE_ID
from input_fns.store.shards import Tensors
from zoo.layers.softmax_loss import softmax_cross_entropy

# ids [B, T] and a state [B, state_size] -> hidden [B * T, size] and the state after them
Read = Callable[[tf.Tensor, tf.Tensor], tuple[tf.Tensor, tf.Tensor]]


@dataclasses.dataclass(frozen=True, eq=False)
class Decoder:
    features: Tensors  # input_fns/features/stream.py describes them
    read: Read  # makes its variables at the first call
    state_size: int  # 0 for a network that sees its window alone
    window: int
    table: tf.Variable  # [vocabulary, size], which with `bias` turns hidden into logits
    bias: tf.Variable

    def follow(self, ids: tf.Tensor, *, scored: bool) -> tuple[tf.Tensor, tf.Tensor]:
        """Predicts ids [N] from the start of a line: the summed loss, and the state [1, size].

        The last id is predicted, but not yet read.
        """
        ids = tf.concat([[END_OF_LINE_ID], ids], axis=0)

        def one_window(
            start: tf.Tensor, loss: tf.Tensor, state: tf.Tensor
        ) -> tuple[tf.Tensor, ...]:
            part = ids[start : start + self.window + 1]
            hidden, state = self.read(part[tf.newaxis, :-1], state)
            if scored:
                losses = softmax_cross_entropy(hidden, self.table, self.bias, part[1:])
                loss += tf.reduce_sum(tf.cast(losses, tf.float64))
            return start + self.window, loss, tf.ensure_shape(state, [1, self.state_size])

        _, loss, state = tf.while_loop(
            lambda start, *_: start < tf.size(ids) - 1,
            one_window,
            (0, tf.zeros([], tf.float64), tf.zeros([1, self.state_size])),
            parallel_iterations=1,
        )
        return loss, state
