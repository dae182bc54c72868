"""The least memory that a training step needs, found from its graph without taking the step."""

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import tensorflow as tf

from hooks import progress
from zoo.bridge.estimator import EstimatorSpec
from zoo.train_op.state import is_state

_BYTES_OF_AN_OP = 1000
# An output of these shares the memory of the input in the same place.
_VIEWS = ("Reshape", "Identity", "IdentityN", "ExpandDims", "Squeeze", "StopGradient")
_READS_ONLY_A_SHAPE = ("Shape", "ShapeN", "Size", "ZerosLike")


class Footprint:
    """Of the graph that `build` makes from the batches. Building stops once past `limit` bytes."""

    def __init__(
        self, batches: Callable[[], Any], build: Callable[[Any], Any], limit: float
    ) -> None:
        self._graph, self._limit = tf.Graph(), limit
        self._asked_for: dict[str, int] = {}
        self._inputs: list[tf.Tensor] = []
        self._spec: EstimatorSpec | None = None
        with self._attempt(), tf.compat.v1.variable_scope("", custom_getter=self._count):
            tf.compat.v1.train.create_global_step()
            self._iterator = tf.compat.v1.data.make_initializable_iterator(batches())
            batch = self._iterator.get_next()
            self._inputs = tf.nest.flatten(batch, expand_composites=True)
            if sum(map(_static_bytes, self._inputs)) <= limit:
                built = build(batch)
                self._spec = built if isinstance(built, EstimatorSpec) else None

    @contextlib.contextmanager
    def _attempt(self) -> Iterator[None]:
        """After a failure, what there is so far still counts. Training reports any real fault."""
        with self._graph.as_default(), progress.silenced(), contextlib.suppress(Exception):
            yield

    def _count(self, getter: Callable[..., Any], name: str, **options: Any) -> Any:
        """Sees a variable before its initializer, which may allocate or overflow."""
        shape = tf.TensorShape(options["shape"])
        if shape.is_fully_defined():
            self._asked_for[name] = math.prod(shape.as_list()) * tf.as_dtype(options["dtype"]).size
        if sum(self._asked_for.values()) > self._limit:
            raise MemoryError
        return getter(name, **options)

    def bytes(self, batch_factor: float, *, may_run: bool) -> float:
        """With batches `batch_factor` times as large.

        Only a run of the network, on one batch, can tell the sizes that depend on the data.
        """
        made = self._graph.get_collection(tf.compat.v1.GraphKeys.GLOBAL_VARIABLES)
        variables = self._asked_for | {one.op.name: _static_bytes(one) for one in made}
        weights = sum(size for name, size in variables.items() if not is_state(name))
        fixed = sum(variables.values()) + _BYTES_OF_AN_OP * len(self._graph.get_operations())
        forward, kept = self._activations()
        sizes: dict[tf.Tensor, float] = {x: _static_bytes(x) for x in forward}

        def total(factor: float) -> float:
            step = max(sum(sizes[x] for x in kept), *sizes.values(), 0)
            # Between steps, an evaluation holds a second copy of the weights.
            return fixed + max(weights, factor * step)

        unknown = [x for x in forward if not x.shape.is_fully_defined()]
        if may_run and self._spec and unknown and total(batch_factor) <= self._limit:
            with self._attempt():
                # Halved, since other batches may be shorter, and distinct words grow more slowly.
                sizes |= {x: n * x.dtype.size / 2 for x, n in self._measure(unknown).items()}
        return total(batch_factor)

    def _activations(self) -> tuple[set[tf.Tensor], set[tf.Tensor]]:
        """What the batch becomes on its way to the loss, and the part kept for the gradients."""
        of_batch = _reached([x.op for x in self._inputs], _readers)
        forward, backward = of_batch, set()
        if self._spec:
            forward = of_batch & _reached([self._spec.loss.op], _sources)
            update = getattr(self._spec.train_op, "op", self._spec.train_op)
            backward = _reached([update], _sources) - forward
        outputs = {x for op in forward for x in op.outputs if x.dtype.is_numeric}
        kept = {
            _owner(x)
            for x in outputs
            if any(op in backward and op.type not in _READS_ONLY_A_SHAPE for op in x.consumers())
        }
        return outputs, kept & outputs

    def _measure(self, tensors: list[tf.Tensor]) -> dict[tf.Tensor, int]:
        """How many values each has. The optimizer's variables are never allocated."""
        v1, needed = tf.compat.v1, _reached([x.op for x in tensors], _sources)
        variables = [one for one in v1.global_variables() if one.op in needed]
        sizes = [tf.size(x, tf.int64) for x in tensors]
        with v1.Session() as session:
            session.run([v1.variables_initializer(variables), v1.tables_initializer()])
            session.run(self._iterator.initializer)
            return dict(zip(tensors, map(int, session.run(sizes)), strict=True))


def _static_bytes(x: tf.Tensor | tf.Variable) -> int:
    """A dimension that depends on the data may be 0."""
    return math.prod(x.shape.as_list()) * x.dtype.size if x.shape.is_fully_defined() else 0


def _owner(x: tf.Tensor) -> tf.Tensor:
    return _owner(x.op.inputs[x.value_index]) if x.op.type in _VIEWS else x


def _readers(op: tf.Operation) -> list[tf.Operation]:
    return [reader for x in op.outputs for reader in x.consumers()]


def _sources(op: tf.Operation) -> list[tf.Operation]:
    return [*(x.op for x in op.inputs), *op.control_inputs]


def _reached(
    start: list[tf.Operation], neighbours: Callable[[tf.Operation], Iterable[tf.Operation]]
) -> set[tf.Operation]:
    reached, frontier = set(start), set(start)
    while frontier:
        frontier = {one for op in frontier for one in neighbours(op)} - reached
        reached |= frontier
    return reached
