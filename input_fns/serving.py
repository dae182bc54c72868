"""The graph from an export's raw inputs to a model's features."""

import tensorflow as tf

from input_fns.schema import Schema
from input_fns.store.shards import Tensors

_EXAMPLES = ("input_fns", "serialized_examples")


def serving_inputs(schema: Schema) -> tuple[Tensors, Tensors]:
    """(features, receiver tensors), as Estimator's `ServingInputReceiver` takes them.

    A receiver tensor that is not fed takes its value from `serialized_examples()`, so one graph
    serves both raw inputs and `tf.Example`s.
    """
    serialized = tf.compat.v1.placeholder(tf.string, [None], name="examples")
    tf.compat.v1.add_to_collection(_EXAMPLES, serialized)
    parsed = schema.joined(lambda feature: feature.parse_examples(serialized))
    inputs = {
        one.name: tf.compat.v1.placeholder_with_default(
            parsed[one.name], [None, *one.shape], name=f"inputs/{one.name}"
        )
        for one in schema.inputs()
    }
    return schema.joined(lambda one: one.encode(one.receive(inputs), one.tables())), inputs


def serialized_examples() -> tf.Tensor | None:
    """The `tf.Example` placeholder of this graph, if `serving_inputs` has made one."""
    return next(iter(tf.compat.v1.get_collection(_EXAMPLES)), None)
