"""Streaming classification metrics. They come from counts, so the batch size cannot matter."""

import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

MOST_CLASSES_IN_MATRIX = 1000
UNSEEN = "(not in training)"

# AUC ranks examples by which bin the asinh of their logit margin falls in.
_AUC_BINS = 1 << 19
_AUC_RANGE = 8.0


def classification_metrics(logits: tf.Tensor, labels: tf.Tensor) -> dict[str, Any]:
    """Estimator's `eval_metric_ops`. A label of -1 was not in training, and is always wrong."""
    classes = logits.shape[1]
    updates = []

    def tally(name: str, size: int, places: tf.Tensor) -> tf.Tensor:
        counts = tf.compat.v1.Variable(
            lambda: tf.zeros([size], tf.float64),
            trainable=False,
            collections=[tf.compat.v1.GraphKeys.LOCAL_VARIABLES],
            name=name,
        )
        updates.append(counts.scatter_add(tf.IndexedSlices(tf.constant(1, tf.float64), places)).op)
        return tf.convert_to_tensor(counts)

    predicted = tf.argmax(logits, axis=1)
    true = tf.where(labels < 0, tf.cast(classes, tf.int64), labels)
    support = tally("support", classes + 1, true)
    chosen = tally("chosen", classes, predicted)
    hits = tally("hits", classes, tf.boolean_mask(predicted, tf.equal(predicted, true)))
    involved = support[:classes] + chosen
    f1 = tf.math.divide_no_nan(2 * hits, involved)
    values = {
        "examples": tf.reduce_sum(support),
        "accuracy": tf.reduce_sum(hits) / tf.reduce_sum(support),
        "macro_f1": tf.reduce_sum(f1) / tf.math.count_nonzero(involved, dtype=tf.float64),
        "class_counts": tf.stack([hits, chosen, support[:classes]], axis=1),
    }
    if classes <= MOST_CLASSES_IN_MATRIX:
        cells = tally("confusion", (classes + 1) * classes, true * classes + predicted)
        values["confusion_matrix"] = tf.reshape(cells, [classes + 1, classes])
    if classes == 2:
        position = (tf.asinh(logits[:, 1] - logits[:, 0]) / _AUC_RANGE + 1) / 2
        bins = tf.clip_by_value(tf.cast(position * _AUC_BINS, tf.int64), 0, _AUC_BINS - 1)
        places = tf.boolean_mask(labels * _AUC_BINS + bins, labels >= 0)
        values["auc"] = _auc(*tf.split(tally("margins", 2 * _AUC_BINS, places), 2))
    update = tf.group(updates)
    return {name: (value, update) for name, value in values.items()}


def _auc(negatives: tf.Tensor, positives: tf.Tensor) -> tf.Tensor:
    """The chance that a positive outranks a negative, a tie counting half; NaN without both."""
    outranked = tf.cumsum(negatives) - negatives / 2
    pairs = tf.reduce_sum(negatives) * tf.reduce_sum(positives)
    return tf.reduce_sum(positives * outranked) / pairs


def plain_figures(results: Mapping[str, Any], examples: int) -> dict[str, Any]:
    """The single, finite numbers that `Estimator.evaluate` returned, as JSON."""
    figures = {"step": int(results["global_step"]), "examples": examples, "loss": None}
    return figures | {
        name: float(value)
        for name, value in results.items()
        if isinstance(value, numbers.Real) and math.isfinite(value)
        if name not in ("global_step", "step", "examples")
    }


def summarise(
    results: Mapping[str, Any], labels: Sequence[str], unseen: Mapping[str, int]
) -> dict[str, Any]:
    """What `Estimator.evaluate` returned, as JSON with the user's labels.

    As in scikit-learn, the classes are those that occur as a true or a predicted label. Each label
    in `unseen` is one of them.
    """
    counts = dict(zip(labels, results["class_counts"].astype(int).tolist(), strict=True))
    counts.update({label: [0, 0, support] for label, support in unseen.items()})
    per_class = {
        label: {
            "precision": hits / max(chosen, 1),
            "recall": hits / max(support, 1),
            "f1": 2 * hits / (chosen + support),
            "support": support,
        }
        for label, (hits, chosen, support) in counts.items()
        if chosen or support
    }
    summary = plain_figures(results, int(results["examples"]))
    summary["macro_f1"] = float(np.mean([scores["f1"] for scores in per_class.values()]))
    summary["per_class"] = per_class
    if "confusion_matrix" in results:
        names = [*labels, UNSEEN] if unseen else list(labels)
        square = np.pad(results["confusion_matrix"].astype(int), [(0, 0), (0, 1)])
        cells = square[: len(names), : len(names)].tolist()
        summary["confusion_matrix"] = {"labels": names, "counts": cells}
    return summary
