"""The graph from an export's raw inputs to a model's features."""

import tensorflow as tf

from input_fns.modalities import modality_of
from input_fns.schema import Schema
from input_fns.store.shards import Tensors

_EXAMPLES = ("input_fns", "serialized_examples")


def serving_inputs(schema: Schema) -> tuple[Tensors, Tensors]:
    """(features, receiver tensors), as Estimator's `ServingInputReceiver` takes them.

    A receiver tensor that is not fed takes its value from `serialized_examples()`, so one graph
    serves both raw inputs and `tf.Example`s.
    """
    modality = modality_of(schema)
    serialized = tf.compat.v1.placeholder(tf.string, [None], name="examples")
    tf.compat.v1.add_to_collection(_EXAMPLES, serialized)
    parsed = modality.parse_examples(serialized)
    inputs = {
        one.name: tf.compat.v1.placeholder_with_default(
            parsed[one.name], [None, *one.shape], name=f"inputs/{one.name}"
        )
        for one in modality.inputs()
    }
    return modality.encode(modality.receive(inputs), modality.tables()), inputs


def serialized_examples() -> tf.Tensor | None:
    """The `tf.Example` placeholder of this graph, if `serving_inputs` has made one."""
    return next(iter(tf.compat.v1.get_collection(_EXAMPLES)), None)
