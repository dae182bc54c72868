"""The graph from an export's raw inputs to a model's features."""

import collections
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
    if cells:
        serialized = _unless_fed(tf.zeros([0], tf.string), "examples")
    else:
        serialized = tf.compat.v1.placeholder(tf.string, [None], name="examples")
    parsed = schema.joined(lambda feature: feature.parse_examples(serialized))
    if cells:
        parsed = _either(parsed, schema.joined(lambda feature: feature.parse_cells(cells)))
    tf.compat.v1.add_to_collection(_EXAMPLES, serialized)
    inputs = {
        one.name: _unless_fed(parsed[one.name], f"inputs/{one.name}", one.shape)
        for one in schema.inputs()
    }
    return schema.joined(lambda one: one.encode(one.receive(inputs), one.tables())), inputs


def _either(one: Tensors, other: Tensors) -> Tensors:
    """Of two batches, of which one is empty. A wide table's columns are joined by a few ops."""
    found, columns = {}, collections.defaultdict(list)
    for name, values in one.items():
        if values.shape.rank == 1:
            columns[values.dtype].append(name)
        else:
            both = (values, other[name])
            shape = tf.maximum(*map(tf.shape, both))
            found[name] = tf.reshape(tf.concat([tf.reshape(x, [-1]) for x in both], 0), shape)
    for names in columns.values():
        stacks = [tf.stack([batch[name] for name in names]) for batch in (one, other)]
        found |= dict(zip(names, tf.unstack(tf.concat(stacks, axis=1)), strict=True))
    return found


def _unless_fed(default: tf.Tensor, name: str, shape: Sequence[int | None] = ()) -> tf.Tensor:
    return tf.compat.v1.placeholder_with_default(default, [None, *shape], name)


def serialized_examples() -> tf.Tensor | None:
    """The `tf.Example` placeholder of this graph, if `serving_inputs` has made one."""
    return next(iter(tf.compat.v1.get_collection(_EXAMPLES)), None)
