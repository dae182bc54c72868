"""A fully connected layer."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from zoo.kernels.product import matmul
from zoo.layers.variables import Initializer, Shape, constant, glorot, uniform, variable
from zoo.train_op import adapters

_ZEROS = constant(0.0)


@dataclasses.dataclass(frozen=True, eq=False)
class PretrainedLogits:
    """The last layer of a checkpoint that was fine-tuned."""

    task: str  # in words
    labels: Sequence[str]
    # It reads the kernel and the bias. None outside training, or after a warm start.
    weights: Callable[[], tuple[tf.Tensor, tf.Tensor]] | None = None

    def outputs_for(self, labels: Sequence[str]) -> list[int] | None:
        """The output of each of these classes, if the checkpoint has them all."""
        if sorted(labels) == sorted(map(str, range(len(self.labels)))) != sorted(self.labels):
            return list(map(int, labels))  # they are its ids
        return self.find([[label] for label in labels])

    def find(self, spellings: Sequence[Sequence[str]]) -> list[int] | None:
        """For each list of spellings, the output with the first that it has, in any case."""
        known = {label.casefold(): index for index, label in enumerate(self.labels)}
        found = [
            [known[one.casefold()] for one in each if one.casefold() in known] for each in spellings
        ]
        return [each[0] for each in found] if all(found) else None

    def initializers(self, outputs: Sequence[int], prior: Any) -> dict[str, Any]:
        """For `dense`. Any further inputs, after those that the checkpoint had, start at 0."""
        weights = self.weights
        assert weights

        def kernel(shape: Shape, _: tf.Tensor) -> tf.Tensor:
            chosen = tf.gather(weights()[0], outputs, axis=1)
            return tf.pad(chosen, [[0, shape[0] - chosen.shape[0]], [0, 0]])

        return {
            "initializer": kernel,
            "first_bias": lambda *_: tf.gather(weights()[1], outputs) - prior,
        }


def dense(
    x: tf.Tensor,
    units: int,
    name: str,
    *,
    bias: bool = True,
    initializer: Initializer = glorot,
    first_bias: Initializer = _ZEROS,
    lora_rank: int = 0,
    scale: tf.Tensor | None = None,
) -> tf.Tensor:
    """[B, inputs] -> [B, units]. `scale` [units] multiplies the result, by way of the weights."""

    def scaled(weights: tf.Tensor | None) -> tf.Tensor | None:
        return weights if scale is None or weights is None else weights * scale

    weights = dense_weights(x.shape[-1], units, x.dtype, name, bias, initializer, first_bias)
    y = matmul(x, *map(scaled, weights))
    if not lora_rank:
        return y
    down, up = adapter_weights(x, units, lora_rank, name)
    return y + matmul(matmul(x, down), scaled(up))


def dense_weights(
    inputs: int,
    units: int,
    dtype: tf.DType,
    name: str,
    bias: bool,
    initializer: Initializer,
    first_bias: Initializer = _ZEROS,
) -> tuple[tf.Tensor, tf.Tensor | None]:
    """The kernel and the bias."""
    with tf.compat.v1.variable_scope(name):
        kernel = tf.cast(variable("kernel", [inputs, units], initializer), dtype)
        return kernel, tf.cast(variable("bias", [units], first_bias), dtype) if bias else None


def adapter_weights(x: tf.Tensor, units: int, rank: int, name: str) -> tuple[tf.Tensor, tf.Tensor]:
    """[inputs, rank] and [rank, units]. Their product adds to the kernel, and starts at 0."""
    inputs = x.shape[-1]
    with tf.compat.v1.variable_scope(name):
        down = variable(adapters.DOWN, [inputs, rank], uniform(inputs**-0.5))
        up = variable(adapters.UP, [rank, units], _ZEROS)
    return tf.cast(adapters.SCALE * down, x.dtype), tf.cast(up, x.dtype)


def noisy_dense(x: tf.Tensor, units: int, name: str, key: tf.Tensor | None) -> tf.Tensor:
    """With factorised noise on its weights, whose size it learns (Fortunato et al., 2018).

    Each row has its own noise. With no `key` there is none.
    """
    y, inputs = dense(x, units, name), x.shape[-1]
    if key is None:
        return y
    noise = tf.random.stateless_normal([tf.shape(x)[0], inputs + units], key)
    noise = tf.cast(tf.sign(noise) * tf.sqrt(tf.abs(noise)), x.dtype)
    before, after = tf.split(noise, [inputs, units], axis=1)
    first = constant(0.5 * inputs**-0.5)
    return y + after * dense(
        x * before, units, f"{name}/noise", initializer=first, first_bias=first
    )
