"""Streaming classification metrics. They come from counts, so the batch size cannot matter."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from zoo.heads.head import Metric, running_total

MOST_CLASSES_IN_MATRIX = 1000
UNSEEN = "(not in training)"

# AUC ranks examples by which bin the asinh of their logit margin falls in.
_AUC_BINS = 1 << 19
_AUC_RANGE = 8.0


def classification_metrics(
    logits: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor, *, with_margins: bool = False
) -> dict[str, Any]:
    """Estimator's `eval_metric_ops`. A label of -1 was not in training, and is always wrong."""
    classes, weights = logits.shape[1], tf.cast(weights, tf.float64)
    examples = running_total("examples", [])
    updates = [examples.assign_add(tf.cast(tf.size(labels), tf.float64)).op]

    def tally(name: str, size: int, places: tf.Tensor, counted: Any = True) -> tf.Tensor:
        counts, added = running_total(name, [size]), weights * tf.cast(counted, tf.float64)
        updates.append(counts.scatter_add(tf.IndexedSlices(added, places)).op)
        return tf.convert_to_tensor(counts)

    predicted = tf.argmax(logits, axis=1)
    true = tf.where(labels < 0, tf.cast(classes, tf.int64), labels)
    support = tally("support", classes + 1, true)
    chosen = tally("chosen", classes, predicted)
    hits = tally("hits", classes, predicted, tf.equal(predicted, true))
    involved = support[:classes] + chosen
    f1 = tf.math.divide_no_nan(2 * hits, involved)
    values = {
        "examples": tf.convert_to_tensor(examples),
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
        places = tf.maximum(labels, 0) * _AUC_BINS + bins
        by_class = tf.split(tally("margins", 2 * _AUC_BINS, places, labels >= 0), 2)
        values["auc"] = _auc(*by_class)
        if with_margins:
            values["margins"] = _occupied_bins(*by_class)
    update = tf.group(updates)
    return {name: (value, update) for name, value in values.items()}


def _auc(negatives: tf.Tensor, positives: tf.Tensor) -> tf.Tensor:
    """How often a positive outranks a negative, a tie counting half; NaN without both."""
    outranked = tf.cumsum(negatives) - negatives / 2
    pairs = tf.reduce_sum(negatives) * tf.reduce_sum(positives)
    return tf.reduce_sum(positives * outranked) / pairs


def auc_of(scores: np.ndarray, is_negative: np.ndarray, is_positive: np.ndarray) -> Metric:
    _, ranks = np.unique(scores, return_inverse=True)

    def metric(weights: np.ndarray) -> float:
        negatives, positives = (np.bincount(ranks, weights * m) for m in (is_negative, is_positive))
        outranked = np.cumsum(negatives) - negatives / 2
        return float(np.sum(positives * outranked) / (negatives.sum() * positives.sum()))

    return metric


def _occupied_bins(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
    """[N, 3]: the margin in the middle of each, and the two classes' counts in it."""
    bins = tf.where(first + second > 0)[:, 0]
    margins = tf.sinh(((tf.cast(bins, tf.float64) + 0.5) / _AUC_BINS * 2 - 1) * _AUC_RANGE)
    return tf.stack([margins, tf.gather(first, bins), tf.gather(second, bins)], axis=1)


def as_counts(sums: np.ndarray) -> Any:
    """Lists of whole numbers, unless the examples have weights that are not."""
    return (sums.astype(int) if (sums == np.round(sums)).all() else sums).tolist()


def per_class_scores(counts: Mapping[str, Sequence[float]]) -> dict[str, dict[str, float]]:
    """From each class's hits, predictions and support.

    As in scikit-learn, the classes are those that occur as a true or a predicted label.
    """
    return {
        label: {
            "precision": hits / (chosen or 1),
            "recall": hits / (support or 1),
            "f1": 2 * hits / (chosen + support),
            "support": support,
        }
        for label, (hits, chosen, support) in counts.items()
        if chosen or support
    }


def per_class_names(labels: Iterable[str]) -> list[str]:
    return [f"{score}:{label}" for label in labels for score in ("precision", "recall", "f1")]
