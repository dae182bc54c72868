"""ONNX, through tf2onnx."""

import pathlib
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from zoo.exports.portable.format import Format, Runtime
from zoo.exports.portable.lowering import Lowering, Replacement, traced
from zoo.heads.head import DEFAULT_SIGNATURE

_OPSET = 18
_WITH_WEIGHTS = {"Conv", "Gather", "Gemm", "Loop", "MatMul"}
_FEWEST_WEIGHTS = 1024


def _transposed_apart(node: Any) -> Any:
    """Inside a loop, tf2onnx forgets to transpose a variable."""

    def product(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
        right = tf.transpose(right, [1, 0])
        return tf.raw_ops.MatMul(a=left, b=right, transpose_a=node.attr["transpose_a"].b)

    return traced(product, node, "T", "T") if node.attr["transpose_b"].b else None


def _none_empty(reduce: Callable[..., tf.Tensor], neutral: float) -> Replacement:
    """tf2onnx is wrong about a segment with no rows, so each gets one that changes nothing."""

    def reduced(x: tf.Tensor, ids: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        shape = tf.concat([[tf.cast(count, tf.int32)], tf.shape(x)[1:]], axis=0)
        x = tf.concat([x, tf.fill(shape, tf.cast(neutral, x.dtype))], axis=0)
        return reduce(x, tf.concat([ids, tf.range(tf.cast(count, ids.dtype))], axis=0), count)

    return lambda node: traced(reduced, node, "T", "Tindices", "Tnumsegments")


class Onnx(Format, name="onnx"):
    title, file, runtime = "ONNX", "model.onnx", "onnxruntime"
    modules = ("onnx", "onnxruntime", "tf2onnx")
    lowering = Lowering(
        {
            "Erfc": lambda node: traced(lambda x: 1 - tf.math.erf(x), node, "T"),
            "MatMul": _transposed_apart,
            "UnsortedSegmentMax": _none_empty(tf.math.unsorted_segment_max, tf.float32.min),
            "UnsortedSegmentSum": _none_empty(tf.math.unsorted_segment_sum, 0),
        }
    )
    shares_names = False

    def convert(self, saved_model: str, path: str) -> None:
        from tf2onnx import optimizer, tf_loader, tfonnx

        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            loaded = tf.compat.v1.saved_model.load(session, ["serve"], saved_model)
            signature = loaded.signature_def[DEFAULT_SIGNATURE]
            inputs, outputs = (
                {named[name].name: name for name in sorted(named)}
                for named in (signature.inputs, signature.outputs)
            )
            tables = session.run(_contents_of_tables(session.graph))
            frozen = tf_loader.freeze_session(session, [*inputs], [*outputs])
        frozen = tf_loader.fix_freezing_errors_part2(frozen)
        with tf.Graph().as_default():
            frozen = tf_loader.tf_optimize([*inputs], [*outputs], frozen)
        _name_apart(frozen)
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(frozen, name="")
            converted = tfonnx.process_tf_graph(
                graph,
                opset=_OPSET,
                input_names=[*inputs],
                output_names=[*outputs],
                initialized_tables=tables,
                tensors_to_rename=inputs | outputs,
            )
        model = optimizer.optimize_graph(converted).make_model("Estimator Zoo")
        pathlib.Path(path).write_bytes(model.SerializeToString())

    def quantize(self, saved_model: str, path: str) -> None:
        """Only in the file: a runtime multiplies them out as it loads.

        ONNX Runtime's own quantizer also rounds the activations of a whole batch together, so a
        row's answer would depend on the rows beside it.
        """
        import onnx
        from onnx import helper, numpy_helper

        model = onnx.load(path)
        graph = model.graph
        weights = {
            name for node in graph.node if node.op_type in _WITH_WEIGHTS for name in node.input
        }
        for tensor in [one for one in graph.initializer if one.name in weights]:
            name, values = tensor.name, numpy_helper.to_array(tensor)
            if values.dtype == np.float32 and values.ndim > 1 and values.size >= _FEWEST_WEIGHTS:
                levels, scales = _in_8_bits(values)
                tensor.CopyFrom(numpy_helper.from_array(levels, f"{name}/levels"))
                graph.initializer.append(numpy_helper.from_array(scales, f"{name}/scales"))
                cast = helper.make_node("Cast", [tensor.name], [f"{name}/cast"], to=tensor.FLOAT)
                graph.node.insert(
                    0, helper.make_node("Mul", [*cast.output, f"{name}/scales"], [name])
                )
                graph.node.insert(0, cast)
        onnx.save(model, path)

    def loader(self) -> Callable[[str], Runtime]:
        return load_onnx


def _in_8_bits(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Levels, and a scale for each index of the first or the last axis, whichever loses less."""
    others = (tuple(range(1, values.ndim)), tuple(range(values.ndim - 1)))
    choices = [np.abs(values).max(axes, keepdims=True, initial=1e-30) / 127 for axes in others]
    scales = min(choices, key=lambda one: (one.size > values.size / 8, np.square(one).mean()))
    return np.round(values / scales).astype(np.int8), scales


def _contents_of_tables(graph: tf.Graph) -> dict[bytes, tuple[tf.Tensor, tf.Tensor]]:
    return {
        op.get_attr("shared_name"): tf.raw_ops.LookupTableExportV2(
            table_handle=op.outputs[0],
            Tkeys=op.get_attr("key_dtype"),
            Tvalues=op.get_attr("value_dtype"),
        )
        for op in graph.get_operations()
        if op.type == "HashTableV2"
    }


def _name_apart(graph: Any) -> None:
    """In ONNX, a loop's body must not repeat a name of the graph round it."""
    for number, function in enumerate(graph.library.function):
        own = {one.name for one in [*function.node_def, *function.signature.input_arg]}

        def renamed(name: str, own: set[str] = own, prefix: str = f"body{number}_") -> str:
            return re.sub(r"[^^:]+", lambda at: prefix * (at[0] in own) + at[0], name, count=1)

        for node in function.node_def:
            node.name, node.input[:] = renamed(node.name), list(map(renamed, node.input))
        for argument in function.signature.input_arg:
            argument.name = renamed(argument.name)
        for results in (function.ret, function.control_ret):
            results.update({key: renamed(name) for key, name in results.items()})


def load_onnx(path: str) -> Runtime:
    import onnxruntime

    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]

    def run(inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return dict(zip(names, session.run(names, dict(inputs)), strict=True))

    return run
