"""A tagger's streaming metrics. They come from counts, so the batch size cannot matter."""

from typing import Any

import tensorflow as tf

from input_fns.sources.tagged.tag_set import TagSet
from zoo.heads.head import running_total


def spelled(states: tf.Tensor, tag_set: TagSet) -> tf.Tensor:
    """States [B, T] as tags in the user's own scheme."""
    kinds = tf.gather(tag_set.type_of, states)
    touching = tf.equal(kinds, tf.pad(kinds[:, :-1], [[0, 0], [1, 0]], constant_values=-1))
    names = tf.constant([*tag_set.spellings(), *tag_set.spellings(touching=True)])
    return tf.gather(names, states + len(tag_set.type_of) * tf.cast(touching, tf.int32))


def span_metrics(
    predicted: tf.Tensor, true: tf.Tensor, length: tf.Tensor, tag_set: TagSet
) -> dict[str, Any]:
    """Estimator's `eval_metric_ops`, from states [B, T]. A plain tag is a span of one token."""
    present = tf.sequence_mask(length, tf.shape(true)[1])
    agree = tf.equal(spelled(predicted, tag_set), spelled(true, tag_set)) & present
    predicted, true = tf.boolean_mask(predicted, present), tf.boolean_mask(true, present)

    def by_type(states: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
        kinds = tf.gather(tag_set.type_of, states)  # -1, outside a span, is left out of the sum
        return tf.math.unsorted_segment_sum(counts, kinds, len(tag_set.types) + 1)

    found, wanted = (tf.gather(tag_set.opens.astype("float64"), s) for s in (predicted, true))
    # States mark both ends of a span, so it is right just when all of its states are.
    runs = tf.cast(tf.cumsum(found), tf.int32)
    is_right = tf.math.segment_min(tf.cast(tf.equal(predicted, true), tf.float64), runs)
    hits = found * tf.gather(is_right, runs)
    counts = [by_type(predicted, hits), by_type(predicted, found), by_type(true, wanted)]
    spans, add_spans = _tally("spans", tf.stack(counts, axis=1))
    counts = [tf.math.count_nonzero(mask, dtype=tf.float64) for mask in (agree, present)]
    tokens, add_tokens = _tally("tokens", tf.stack(counts))

    values = {"accuracy": tf.math.divide_no_nan(tokens[0], tokens[1]), "class_counts": spans}
    if tag_set.has_spans:
        hits, found, wanted = tf.unstack(tf.reduce_sum(spans, axis=0))
        values["precision"] = tf.math.divide_no_nan(hits, found)
        values["recall"] = tf.math.divide_no_nan(hits, wanted)
        values["f1"] = tf.math.divide_no_nan(2 * hits, found + wanted)
    update = tf.group(add_spans, add_tokens)
    return {name: (value, update) for name, value in {**values, "tokens": tokens[1]}.items()}


def _tally(name: str, counts: tf.Tensor) -> tuple[tf.Tensor, tf.Operation]:
    total = running_total(name, counts.shape)
    return tf.convert_to_tensor(total), total.assign_add(counts).op
