"""The graph from an export's raw inputs to a model's features."""

from collections.abc import Sequence

import tensorflow as tf

from input_fns.schema import Schema
from input_fns.store.shards import Tensors

_EXAMPLES = ("input_fns", "serialized_examples")


def cell_placeholders(schema: Schema) -> Tensors:
    """The inputs of the signature `raw`."""
    empty = tf.zeros([0], tf.string)
    return {one.name: _unless_fed(empty, f"cells/{one.name}") for one in schema.raw_inputs()}


def serving_inputs(schema: Schema, cells: Tensors | None = None) -> tuple[Tensors, Tensors]:
    """(features, receiver tensors), as Estimator's `ServingInputReceiver` takes them.

    A receiver tensor that is not fed takes its value from `serialized_examples()`, or else from
    `cells`. So all signatures share one network.
    """

    def from_examples() -> Tensors:
        return schema.joined(lambda feature: feature.parse_examples(serialized))

    if cells:
        serialized = _unless_fed(tf.zeros([0], tf.string), "examples")
        parsed = tf.cond(
            tf.size(serialized) > 0,
            from_examples,
            lambda: schema.joined(lambda feature: feature.parse_cells(cells)),
        )
    else:
        serialized = tf.compat.v1.placeholder(tf.string, [None], name="examples")
        parsed = from_examples()
    tf.compat.v1.add_to_collection(_EXAMPLES, serialized)
    inputs = {
        one.name: _unless_fed(parsed[one.name], f"inputs/{one.name}", one.shape)
        for one in schema.inputs()
    }
    return schema.joined(lambda one: one.encode(one.receive(inputs), one.tables())), inputs


def _unless_fed(default: tf.Tensor, name: str, shape: Sequence[int | None] = ()) -> tf.Tensor:
    return tf.compat.v1.placeholder_with_default(default, [None, *shape], name)


def serialized_examples() -> tf.Tensor | None:
    """The `tf.Example` placeholder of this graph, if `serving_inputs` has made one."""
    return next(iter(tf.compat.v1.get_collection(_EXAMPLES)), None)
