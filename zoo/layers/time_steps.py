"""Runs a recurrent cell over sequences of unequal length, with no arithmetic on padding.

The rows are ordered by time step, and within a step from the longest sequence to the shortest.
So each step is one slice, whose sequences are the first of the step before.
"""

import dataclasses
from collections.abc import Callable, Sequence

import tensorflow as tf

from zoo.layers import portability

TensorList = Sequence[tf.Tensor]
# From one step's inputs and the state, to its outputs and the next state. All are [rows, width].
Cell = Callable[[TensorList, TensorList], tuple[TensorList, TensorList]]


@dataclasses.dataclass(frozen=True, eq=False)
class TimeSteps:
    sizes: tf.Tensor  # int32 [T]: the rows of each step. T is at least 1.

    def scan(
        self,
        cell: Cell,
        inputs: TensorList,
        state: TensorList,
        widths: Sequence[int],
        *,
        backwards: bool = False,
        results: int = 1,
    ) -> list[tf.Tensor]:
        """The outputs of all steps, of these widths. No gradient flows: the caller gives its own.

        Forwards, the state loses the rows of sequences that have ended. Backwards it gains them,
        as zeros. Only a gradient may need more outputs than the first `results`.
        """
        if portability.is_required():
            found = self._concatenated(cell, inputs, state, widths[:results])
            return [*found, *(tf.zeros([0, width]) for width in widths[results:])]
        count, zeros = tf.size(self.sizes), tf.zeros_like(self.sizes)
        begins = tf.stack([tf.cumsum(self.sizes, exclusive=True), zeros], axis=1)
        extents = tf.stack([self.sizes, zeros - 1], axis=1)
        gained = self.sizes - tf.concat([self.sizes[1:], self.sizes[-1:]], axis=0)
        paddings = tf.reshape(tf.stack([zeros, gained, zeros, zeros], axis=1), [-1, 2, 2])
        origin = tf.zeros([2], tf.int32)

        def step(t: tf.Tensor, state: TensorList, written: list[tf.TensorArray]) -> tuple:
            begin, extent = tf.gather(begins, t), tf.gather(extents, t)
            if backwards:
                padding = tf.gather(paddings, t)
                fitted = [_like(tf.pad(part, padding), part) for part in state]
            else:
                fitted = [_like(tf.slice(part, origin, extent), part) for part in state]
            outputs, state = cell([_like(tf.slice(x, begin, extent), x) for x in inputs], fitted)
            written = [array.write(t, y) for array, y in zip(written, outputs, strict=True)]
            return t + (-1 if backwards else 1), list(state), written

        shapes = [tf.TensorShape([None, width]) for width in widths]
        arrays = [
            tf.TensorArray(inputs[0].dtype, count, element_shape=shape, infer_shape=False)
            for shape in shapes
        ]
        *_, arrays = tf.while_loop(
            lambda t, *_: t >= 0 if backwards else t < count,
            step,
            (count - 1 if backwards else 0, [_any_rows(part) for part in state], arrays),
            parallel_iterations=1,
        )
        return [tf.ensure_shape(a.concat(), s) for a, s in zip(arrays, shapes, strict=True)]

    def _concatenated(
        self, cell: Cell, inputs: TensorList, state: TensorList, widths: Sequence[int]
    ) -> TensorList:
        """`scan`, forwards. It copies all the earlier outputs at each step."""

        def step(t: tf.Tensor, state: TensorList, earlier: TensorList) -> tuple:
            begin, size = tf.shape(earlier[0])[0], tf.gather(self.sizes, t)
            rows = [x[begin : begin + size] for x in inputs]
            outputs, state = cell(rows, [part[:size] for part in state])
            return (
                t + 1,
                state,
                [tf.concat(both, 0) for both in zip(earlier, outputs, strict=False)],
            )

        none = tf.minimum(self.sizes[0], 0)  # a converter would take a constant 0 for the last size
        start = (tf.constant(0), list(state), [tf.zeros([none, width]) for width in widths])
        shapes = tf.nest.map_structure(
            lambda x: tf.TensorShape([None, *x.shape[1:]][: x.shape.rank]), start
        )
        return list(tf.while_loop(lambda t, *_: t < tf.size(self.sizes), step, start, shapes)[2])

    def zero_state(self, units: int, dtype: tf.DType, *, backwards: bool = False) -> tf.Tensor:
        return tf.zeros([self.sizes[-1 if backwards else 0], units], dtype)


def in_both_directions(
    x: tf.Tensor, length: tf.Tensor, layer: Callable[[int, tf.Tensor, TimeSteps], tf.Tensor]
) -> tf.Tensor:
    """[N, inputs] -> [N, 2 * units], where the N rows are the B sequences one after another.

    `layer(direction, rows, steps)` runs one direction: 0 from the start, 1 from the end.
    """
    length = tf.cast(length, tf.int32)
    longest_first = tf.argsort(length, direction="DESCENDING", stable=True)
    starts = tf.gather(tf.cumsum(length, exclusive=True), longest_first)
    length = tf.gather(length, longest_first)
    time = tf.range(tf.maximum(1, tf.reduce_max(length)))[:, tf.newaxis]
    present = time < length  # [T, B]
    steps = TimeSteps(tf.reduce_sum(tf.cast(present, tf.int32), axis=1))
    outputs = []
    for direction, places in enumerate([starts + time, starts + length - 1 - time]):
        order = tf.boolean_mask(places, present)
        back = tf.math.invert_permutation(order)
        y = layer(direction, _permuted(x, order, back), steps)
        outputs.append(_permuted(y, back, order))
    return tf.concat(outputs, axis=1)


def _permuted(x: tf.Tensor, order: tf.Tensor, inverse: tf.Tensor) -> tf.Tensor:
    """A gather whose gradient is a gather too."""
    return tf.custom_gradient(lambda x: (tf.gather(x, order), lambda g: tf.gather(g, inverse)))(x)


def _like(rows: tf.Tensor, whole: tf.Tensor) -> tf.Tensor:
    rows.set_shape([None, whole.shape[1]])
    return rows


def _any_rows(x: tf.Tensor) -> tf.Tensor:
    return tf.compat.v1.placeholder_with_default(x, [None, x.shape[1]])
