"""The dense and convolutional layers behind a loss, and one batch's Kronecker factors for each.

A train op is given only a loss, and a user's model has layers that are not ours. So they are
found by their ops.
"""

import collections
import dataclasses
import logging
from collections.abc import Callable, Sequence

import tensorflow as tf

from input_fns.sources.names import listed
from zoo.base.errors import ZooError
from zoo.hparams.train_op import TrainOpHParams
from zoo.train_op import counters
from zoo.train_op.state import has_handle, name_of

LARGEST_FACTOR = 4096  # its inverse takes several seconds on a CPU

_TRANSPOSES = {"MatMul": ("transpose_a", "transpose_b"), "BatchMatMulV2": ("adj_x", "adj_y")}
_READS = ("ReadVariableOp", "Identity", "Cast")

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, eq=False)
class KroneckerLayer:
    product: tf.Operation  # of the inputs and the kernel
    kernel: tf.Variable
    bias: tf.Variable | None

    @property
    def sizes(self) -> tuple[int, int]:
        """Its inputs, of which the bias is one that is always 1, and its outputs."""
        shape = self.kernel.shape
        return shape[:-1].num_elements() + (self.bias is not None), shape[-1]

    def factors(self, slopes: tf.Tensor, hparams: TrainOpHParams) -> list[tf.Tensor]:
        """A and G, or zeros in a step that measures none. `slopes` is d loss / d product."""

        def measure() -> list[tf.Tensor]:
            inputs = self._inputs()
            if self.bias is not None:
                inputs = tf.pad(inputs, [[0, 0], [0, 1]], constant_values=1)
            outputs = tf.reshape(tf.cast(slopes, tf.float32), [-1, self.kernel.shape[-1]])
            places, examples = (tf.cast(tf.shape(x)[0], tf.float32) for x in (inputs, slopes))
            # The loss is a mean, so an example's own gradient is `examples` times its slopes.
            return [
                tf.matmul(inputs, inputs, transpose_a=True) / tf.maximum(places, 1),
                tf.matmul(outputs, outputs, transpose_a=True) * examples,
            ]

        both = tf.cond(
            is_measuring(hparams), measure, lambda: [tf.zeros([n, n]) for n in self.sizes]
        )
        return [tf.ensure_shape(one, [n, n]) for one, n in zip(both, self.sizes, strict=True)]

    def _inputs(self) -> tf.Tensor:
        """[places, inputs]. A convolution is dense on patches (Grosse and Martens, 2016)."""
        op, x = self.product, tf.cast(self.product.inputs[0], tf.float32)
        if op.type == "Conv2D":
            size, padding = [1, *self.kernel.shape[:2], 1], op.get_attr("padding").decode()
            strides, rates = op.get_attr("strides"), op.get_attr("dilations")
            x = tf.image.extract_patches(x, size, strides, rates, padding)
        return tf.reshape(x, [-1, self.kernel.shape[:-1].num_elements()])


def is_measuring(hparams: TrainOpHParams) -> tf.Tensor:
    step = counters.global_step()
    return (step < hparams.kfac_cold_steps) | tf.equal(step % hparams.kfac_measure_every, 0)


def find_layers(loss: tf.Tensor, variables: Sequence[tf.Variable]) -> list[KroneckerLayer]:
    """Those whose kernel is in just one product, in the order of the variables."""
    copies = tf.distribute.get_strategy().experimental_local_results
    owners = {one.handle.op: v for v in variables for one in copies(v) if has_handle(one)}

    def variable_of(tensor: tf.Tensor) -> tf.Variable | None:
        while tensor.op.type in _READS:
            tensor = tensor.op.inputs[0]
        return owners.get(tensor.op)

    ops, uses = _behind(loss), collections.defaultdict(list)
    for op in filter(_is_product, ops):
        kernel = variable_of(op.inputs[1])
        if kernel is not None and kernel.shape.rank == (4 if op.type == "Conv2D" else 2):
            bias = _bias_of(op, kernel.shape[-1], ops, variable_of)
            uses[name_of(kernel)].append(KroneckerLayer(op, kernel, bias))
    once = [uses[name][0] for name in map(name_of, variables) if len(uses[name]) == 1]
    return [layer for layer in once if max(layer.sizes) <= LARGEST_FACTOR]


def announce(layers: Sequence[KroneckerLayer], variables: Sequence[tf.Variable]) -> None:
    if not layers:
        raise ZooError(
            "optimizer=kfac found no dense or convolutional layer with at most "
            f"{LARGEST_FACTOR:,} inputs and outputs to train; choose another optimizer"
        )
    own = {name_of(v) for layer in layers for v in (layer.kernel, layer.bias) if v is not None}
    if others := [name for name in map(name_of, variables) if name not in own]:
        _log.info("K-FAC leaves these to plain momentum: %s.", listed(others, 8))


def _behind(loss: tf.Tensor) -> dict[tf.Operation, None]:
    """The ops that a gradient can reach, in a fixed order."""
    found, waiting = {loss.op: None}, [loss.op]
    while waiting:
        for op in (tensor.op for tensor in waiting.pop().inputs):
            if op not in found and op.type != "StopGradient":
                found[op] = None
                waiting.append(op)
    return found


def _is_product(op: tf.Operation) -> bool:
    """Whether it is inputs times a kernel, with nothing transposed and no groups of channels."""
    if op.type == "ZooProduct":
        return not tf.get_static_value(op.inputs[3]).any()
    if op.type == "Conv2D":
        is_usual = op.get_attr("data_format") == b"NHWC" and op.get_attr("padding") != b"EXPLICIT"
        return bool(is_usual and op.inputs[0].shape[-1] == op.inputs[1].shape[2])
    return op.type in _TRANSPOSES and not any(map(op.get_attr, _TRANSPOSES[op.type]))


def _bias_of(
    product: tf.Operation,
    units: int,
    ops: dict[tf.Operation, None],
    variable_of: Callable[[tf.Tensor], tf.Variable | None],
) -> tf.Variable | None:
    sums = [op for op in product.outputs[0].consumers() if op.type in ("BiasAdd", "AddV2")]
    terms = [term for op in sums if op in ops for term in op.inputs]
    found = map(variable_of, product.inputs[2:3] if product.type == "ZooProduct" else terms)
    return next((one for one in found if one is not None and one.shape == [units]), None)
