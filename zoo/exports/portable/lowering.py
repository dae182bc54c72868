"""Replaces the ops that a converter lacks by others that it has, so that no layer need care."""

import copy
import dataclasses
import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

# From a `NodeDef` of one output to what `traced` gives, or to None if the node may stay.
Replacement = Callable[[Any], Any]

_FLOAT32, _FLOAT64 = tf.float32.as_datatype_enum, tf.float64.as_datatype_enum


@dataclasses.dataclass(frozen=True)
class Lowering:
    replacements: Mapping[str, Replacement]  # by the type of op
    has_float64: bool = True

    def apply(self, meta_graph: Any) -> None:
        graph = meta_graph.graph_def
        functions = list(graph.library.function)
        for function in [None, *functions]:
            for node in function.node_def if function else graph.node:
                self._lower(node, graph, function)
        if not self.has_float64:
            _narrow(meta_graph)

    def _lower(self, node: Any, graph: Any, owner: Any) -> None:
        node.attr.pop("_lower_using_switch_merge", None)  # so that a loop stays one op
        if node.op == "EnsureShape":
            node.op = "Identity"
            del node.attr["shape"]
        replacement = self.replacements.get(node.op)
        # A copy, since reading an attribute that is at its default would add an empty one.
        if not (function := replacement and replacement(copy.deepcopy(node))):
            return
        graph.library.function.append(function.function_def)
        node.op = "PartitionedCall"
        node.attr.clear()
        node.attr["f"].func.name = function.function_def.signature.name
        for name, tensors in (("Tin", function.inputs), ("Tout", function.outputs)):
            node.attr[name].list.type.extend(one.dtype.as_datatype_enum for one in tensors)
        if owner:  # inside a function, an output goes by the name that its type of op gives it

            def renamed(tensor: str) -> str:
                return re.sub(rf"^{re.escape(node.name)}:\w+:", f"{node.name}:output:", tensor)

            for other in owner.node_def:
                other.input[:] = map(renamed, list(other.input))
            owner.ret.update({name: renamed(tensor) for name, tensor in owner.ret.items()})


def traced(function: Callable[..., tf.Tensor], node: Any, *types: str) -> Any:
    """`types` are the node's attributes that give the dtypes of its inputs, by default int32."""
    specs = [tf.TensorSpec(None, node.attr[name].type or tf.int32) for name in types]
    return tf.function(function, autograph=False).get_concrete_function(*specs)


def _narrow(message: Any) -> None:
    """Every float64 in any part of a graph becomes a float32."""
    if message.DESCRIPTOR.name == "TensorProto":
        if message.dtype == _FLOAT64:
            with np.errstate(over="ignore"):
                message.CopyFrom(tf.make_tensor_proto(tf.make_ndarray(message).astype(np.float32)))
        return
    for field, value in message.ListFields():
        if field.enum_type and field.enum_type.name == "DataType":
            if value == _FLOAT64:
                setattr(message, field.name, _FLOAT32)
            elif not isinstance(value, int):
                value[:] = [_FLOAT32 if one == _FLOAT64 else one for one in value]
        elif field.message_type:
            parts = value.values() if isinstance(value, Mapping) else value
            for part in [value] if hasattr(value, "ListFields") else parts:
                if hasattr(part, "ListFields"):
                    _narrow(part)
