"""A SavedModel in a session of its own, as TF Serving holds one. It needs no schema."""

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.errors import cause_of
from input_fns.sources.images import libjpeg
from zoo.base.errors import ZooError
from zoo.bridge.session import prepared_run
from zoo.heads.head import RAW
from zoo.storage import repair, versions
from zoo.storage.folder import check_path

_JPEG_OPS = {"DecodeJpeg", "DecodeImage", "DecodeAndCropJpeg"}
_BAD_INPUT = (tf.errors.InvalidArgumentError, tf.errors.OutOfRangeError)


class Servable:
    """Once loaded it needs its folder no more, and any number of threads may call it."""

    def __init__(self, version: str, config: Any = None) -> None:
        check_path(version)
        repair.check_export(version)
        number = versions.number_of(os.path.abspath(version))
        self.number = 1 if number is None else number
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=config)
        self._prepared: dict[tuple[str, ...], Callable[..., list[np.ndarray]]] = {}
        try:
            with self._session.graph.as_default():
                loaded = tf.compat.v1.saved_model.load(self._session, ["serve"], version)
        except (OSError, RuntimeError, ValueError, IndexError, tf.errors.OpError) as error:
            raise ZooError(
                f"{version}: cannot be loaded ({cause_of(error)}); copy the whole export again, or "
                "make another"
            ) from error
        self.signatures: Mapping[str, Any] = dict(loaded.signature_def)
        self._inputs = {name: _specs(one) for name, one in self.signatures.items()}
        has_description = versions.has(version, versions.DESCRIPTION)
        self._description = versions.read_description(version) if has_description else {}
        self.is_ours = has_description and not self._description.get("user_module")
        # Only of our own models is it known whether each row's answer depends on that row alone.
        features = self._description.get("schema", {}).get("features", ())
        self.has_independent_rows = self.is_ours and "graph" not in features
        self._output_sizes = {name: _size(one) for name, one in self.signatures.items()}
        graph = loaded.graph_def
        nodes = [*graph.node, *(node for one in graph.library.function for node in one.node_def)]
        self.decodes_jpeg = any(node.op in _JPEG_OPS for node in nodes)

    def inputs(self, signature: str) -> Mapping[str, tf.TensorSpec]:
        if signature not in self.signatures:
            names = ", ".join(sorted(name for name in self.signatures if name[:2] != "__"))
            is_old = signature == RAW and self.is_ours
            advice = (
                "zoo export makes a version that has it"
                if is_old
                else f"the signatures are {names}"
            )
            raise ZooError(f"there is no signature {signature[:60]!r}; {advice}")
        specs = self._inputs[signature]
        if specs is None:
            raise ZooError(f"the signature {signature!r} is not one of dense tensors")
        return specs

    def described_inputs(self, signature: str) -> Mapping[str, Mapping[str, Any]]:
        """What zoo.json says of them, if there is one."""
        return self._description.get("raw_inputs" if signature == RAW else "inputs") or {}

    def output_size(self, signature: str) -> int | None:
        """The values in a row's answer, if that is always the same."""
        return self._output_sizes[signature]

    def call(
        self, signature: str, inputs: Mapping[str, np.ndarray], only: Sequence[str] = ()
    ) -> dict[str, np.ndarray]:
        """The outputs, in the order of their names. Strings come as arrays of `bytes` objects."""
        names = only or sorted(self.signatures[signature].outputs)
        try:
            with libjpeg.caught_warnings() if self.decodes_jpeg else contextlib.nullcontext():
                outputs = self._run(signature, inputs, names)
        except _BAD_INPUT as error:
            raise ZooError(f"the model refused this input: {cause_of(error)}") from error
        return {
            name: np.asarray(value, object if isinstance(value, bytes) else None)
            for name, value in zip(names, outputs, strict=True)
        }

    def _run(self, signature: str, inputs: Mapping[str, np.ndarray], names: Sequence[str]) -> Any:
        definition, specs = self.signatures[signature], self.inputs(signature)
        feeds = {definition.inputs[name].name: inputs[name] for name in specs}
        fetches = [definition.outputs[name].name for name in names]
        is_usual = self.is_ours and feeds.keys().isdisjoint(fetches)
        if not (is_usual and all(_fits(inputs[name], spec) for name, spec in specs.items())):
            return self._session.run(fetches, feeds)
        if (key := (signature, *names)) not in self._prepared:
            find = self._session.graph.get_tensor_by_name
            tensors = (list(map(find, each)) for each in (fetches, feeds))
            self._prepared[key] = prepared_run(self._session, *tensors)
        return self._prepared[key](*feeds.values())


def _fits(values: Any, spec: tf.TensorSpec) -> bool:
    """`TensorShape.is_compatible_with` would take longer than a small network does."""
    has_type = isinstance(values, np.ndarray) and values.dtype == spec.dtype.as_numpy_dtype
    if not has_type or spec.shape.rank != values.ndim:
        return False
    return all(size in (None, given) for size, given in zip(spec.shape, values.shape, strict=True))


def _size(signature: Any) -> int | None:
    shapes = [tf.TensorShape(one.tensor_shape)[1:] for one in signature.outputs.values()]
    is_fixed = all(shape.is_fully_defined() for shape in shapes)
    return sum(shape.num_elements() for shape in shapes) if is_fixed else None


def _specs(signature: Any) -> dict[str, tf.TensorSpec] | None:
    tensors = [*signature.inputs.values(), *signature.outputs.values()]
    if not all(one.name and one.dtype for one in tensors):
        return None
    return {
        name: tf.TensorSpec(tf.TensorShape(one.tensor_shape), one.dtype)
        for name, one in signature.inputs.items()
    }
