"""LiteRT, which was TensorFlow Lite. The file has only built-in ops, so any runtime can load it."""

import os
import pathlib
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from zoo.exports.portable.format import Format, Runtime
from zoo.exports.portable.lowering import Lowering, traced
from zoo.heads.head import DEFAULT_SIGNATURE


def _slice_with_new_axes(node: Any) -> Any:
    """The converter follows `x[:, None]` only if it knows nearly all of the shape."""
    names = ("begin_mask", "end_mask", "ellipsis_mask", "shrink_axis_mask")
    masks, new = {name: node.attr[name].i for name in names}, node.attr["new_axis_mask"].i
    axes = [axis for axis in range(new.bit_length()) if new >> axis & 1]
    later = [axis for axis in axes if 0 < masks["ellipsis_mask"] < 1 << axis]
    masks |= {name: masks[name] | new for name in names[:2]}

    def sliced(x: tf.Tensor, begin: tf.Tensor, end: tf.Tensor, strides: tf.Tensor) -> tf.Tensor:
        for axis in axes[: len(axes) - len(later)]:
            x = tf.expand_dims(x, axis)
        for axis in reversed(later):
            x = tf.expand_dims(x, axis - tf.size(begin))
        return tf.strided_slice(x, begin, end, strides, **masks)

    return traced(sliced, node, "T", "Index", "Index", "Index") if new else None


def _segments(reduce: Callable[..., tf.Tensor]) -> Callable[[Any], Any]:
    def reduced(x: tf.Tensor, ids: tf.Tensor) -> tf.Tensor:
        ids = tf.cast(ids, tf.int32)
        return reduce(x, ids, tf.reduce_max(ids) + 1)

    return lambda node: traced(reduced, node, "T", "Tindices")


def _invert_permutation(node: Any) -> Any:
    def inverted(order: tf.Tensor) -> tf.Tensor:
        return tf.scatter_nd(tf.expand_dims(order, 1), tf.range(tf.size(order)), tf.shape(order))

    return traced(inverted, node, "T")


class LiteRt(Format, name="litert"):
    title, file, runtime = "LiteRT", "model.tflite", "ai-edge-litert"
    modules = ("ai_edge_litert",)
    lowering = Lowering(
        {
            "InvertPermutation": _invert_permutation,
            "SegmentMax": _segments(tf.math.unsorted_segment_max),
            "SegmentProd": _segments(tf.math.unsorted_segment_prod),
            "StridedSlice": _slice_with_new_axes,
        },
        has_float64=False,
    )

    def convert(self, saved_model: str, path: str) -> None:
        _write(saved_model, path, [])

    def quantize(self, saved_model: str, path: str) -> None:
        _write(saved_model, path, [tf.lite.Optimize.DEFAULT])

    def loader(self) -> Callable[[str], Runtime]:
        return load_litert


def _write(saved_model: str, path: str, optimizations: list[Any]) -> None:
    converter = tf.lite.TFLiteConverter.from_saved_model(saved_model, [DEFAULT_SIGNATURE])
    converter.optimizations = optimizations
    try:
        pathlib.Path(path).write_bytes(converter.convert())
    except Exception as error:
        if ops := re.findall(r"'tf\.(\w+)' op is neither", str(error)):
            raise ValueError(f"it lacks the ops {', '.join(sorted(set(ops)))}") from error
        raise


def load_litert(path: str) -> Runtime:
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(path, num_threads=os.cpu_count()).get_signature_runner()

    def run(inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        given = {
            name: np.char.encode(x.astype(str), "utf-8") if x.dtype == object else x
            for name, x in inputs.items()
        }
        return {
            k: x.astype(object) if x.dtype.kind == "S" else x for k, x in runner(**given).items()
        }

    return run
