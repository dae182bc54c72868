"""A set of labels for each example: a probability for each label, and a threshold on it.

An evaluation counts the examples between each two of a grid of thresholds. Those counts give the
exact scores at every one of them, so the held-out part can choose.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.features.feature import Arrays
from input_fns.prepare import Evaluation
from input_fns.sources.source import Rows
from zoo.display import scores, terminal
from zoo.display.json_values import to_json
from zoo.display.markup import Markup
from zoo.heads import class_metrics, classes, head
from zoo.heads.head import Direction, Head, Hidden, Json, Loss, Predict, Signature
from zoo.hparams import HParams

_LOGITS = np.arange(-240, 161) / 20
_GRID = (1 / (1 + np.exp(-_LOGITS))).astype(np.float32)
# F1 on a few examples is jagged. So a label's curve is smoothed over this distance in logits, and
# is mixed with the mean curve of all labels as if that came from this many more examples.
_SMOOTHING = 0.3
_BORROWED_EXAMPLES = 5


class MultilabelClassifier(Head, name="multilabel"):
    example_signatures = (head.CLASSIFICATION,)

    @property
    def _frequencies(self) -> np.ndarray:
        counts = np.array(self.schema.target.fitted.label_counts, np.float32)
        return (counts + 0.5) / (max(self.schema.examples, counts.max()) + 1)

    def _threshold(self, label: str) -> float:
        return float(self.calibration.get("thresholds", {}).get(label, 0.5))

    @property
    def _thresholds(self) -> np.ndarray:
        return np.array(list(map(self._threshold, self.schema.target.labels)), np.float32)

    def _logits(self, hidden: Hidden) -> tf.Tensor:
        """Each label starts at its frequency, or the first steps would only unlearn a half."""
        frequencies = self._frequencies
        return self.logits(hidden, len(frequencies)) + np.log(frequencies / (1 - frequencies))

    def loss(self, hidden: Hidden, labels: tf.Tensor, hparams: HParams, training: bool) -> Loss:
        logits, labels = self._logits(hidden), tf.cast(labels, tf.float32)
        targets, weights = labels, np.ones(logits.shape[1])
        if training:
            targets += hparams.label_smoothing * (self._frequencies - labels)
            balanced = (1 - self._frequencies) / self._frequencies
            weights = classes.class_weights(hparams, self.schema.target.labels, balanced)
        losses = tf.nn.weighted_cross_entropy_with_logits(targets, logits, weights.astype("f"))
        mean, weight = head.weighted_mean(tf.reduce_sum(losses, 1), tf.ones_like(labels[:, 0]))
        return Loss(mean, weight, None if training else _metrics(tf.sigmoid(logits), labels))

    def signatures(self, hidden: Hidden, hparams: HParams) -> dict[str, Signature]:
        probabilities = tf.sigmoid(self._logits(hidden))
        names = tf.constant(list(self.schema.target.labels))
        every = tf.tile(names[tf.newaxis], [tf.shape(probabilities)[0], 1])
        kept = tf.where(probabilities >= self._thresholds, probabilities, -1.0)
        ranked, order = tf.math.top_k(kept, k=probabilities.shape[1])
        labels = tf.where(ranked >= 0, tf.gather(names, order), "")  # the likeliest first
        outputs = {"labels": labels, "classes": every, "probabilities": probabilities}
        return {
            head.DEFAULT_SIGNATURE: Signature(outputs),
            head.CLASSIFICATION: Signature({"scores": probabilities, "classes": every}),
        }

    def directions(self) -> dict[str, Direction]:
        return {"macro_f1": "max", "micro_f1": "max", "loss": "min"}

    def metrics_per_class(self) -> list[str]:
        return class_metrics.per_class_names(self.schema.target.labels)

    def calibrate(self, results: Mapping[str, Any]) -> Json:
        hits, chosen, support = _counts(results)
        f1 = 2 * hits / np.maximum(chosen + support, 1)  # [labels, grid]
        mean = f1.sum(axis=0) / max(1, np.count_nonzero(support))
        f1 = (support * f1 + _BORROWED_EXAMPLES * mean) / (support + _BORROWED_EXAMPLES)
        kernel = np.exp(-0.5 * ((_LOGITS[:, None] - _LOGITS) / _SMOOTHING) ** 2)
        smooth = f1 @ (kernel / kernel.sum(axis=0))
        best = np.argmax(smooth - 1e-6 * np.abs(_LOGITS), axis=1)  # a tie goes towards a half
        thresholds = to_json("thresholds", _GRID[best])
        return {"thresholds": dict(zip(self.schema.target.labels, thresholds, strict=True))}

    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> Json:
        names = self.schema.target.labels
        at = np.arange(len(names)), np.searchsorted(_GRID, self._thresholds)
        hits, chosen, support = _counts(results)
        rows = np.c_[hits[at], chosen[at], support].astype(int).tolist()
        counts = dict(zip(names, rows, strict=True))
        counts |= {label: [0, 0, missed] for label, missed in data.unseen.items()}
        right, said, true = np.sum(list(counts.values()), axis=0).tolist()
        per_class = class_metrics.per_class_scores(counts)
        for name in per_class.keys() & set(names):
            per_class[name]["threshold"] = self._threshold(name)
        return super().summarise(results, data) | {
            "micro_f1": 2 * right / max(said + true, 1),
            "macro_f1": sum(one["f1"] for one in per_class.values()) / max(len(per_class), 1),
            "per_class": per_class,
        }

    def predictions(self, outputs: Arrays, rows: Rows) -> list[Json]:
        names = self.schema.target.labels
        chosen = ([label.decode() for label in row if label] for row in outputs["labels"])
        return [
            {"labels": labels, "probabilities": dict(zip(names, row, strict=True))}
            for labels, row in zip(chosen, to_json("", outputs["probabilities"]), strict=True)
        ]

    def mistakes(self, data: Evaluation, predict: Predict) -> list[Json]:
        """Those with a label that the model added or missed most confidently."""
        probabilities = head.joined(predict(["probabilities"]))["probabilities"]
        true = self.true_labels(data) > 0
        said = probabilities >= self._thresholds
        errors = np.where(said != true, np.abs(probabilities - true), 0).max(axis=1)
        worst = np.argsort(-errors, kind="stable")[: head.MOST_MISTAKES]
        worst, names = worst[errors[worst] > 0], np.array(self.schema.target.labels, object)

        def listed(present: np.ndarray) -> str:
            return ", ".join(names[present]) or "(no label)"

        return [
            {"label": listed(true[index]), "predicted": listed(said[index]), **shown}
            for index, shown in zip(worst, self.shown(data, worst), strict=True)
        ]

    def tables(self, metrics: Json) -> str:
        return terminal.per_class_tables(metrics, "label")

    def report_sections(self, best: Json, mistakes: Any) -> list[Markup | None]:
        return [
            scores.classes(best, self.title("Labels"), "label", "examples"),
            scores.mistakes(mistakes, self.title("Mistakes")),
        ]


def _metrics(probabilities: tf.Tensor, labels: tf.Tensor) -> dict[str, Any]:
    """`histogram` is [labels, absent or present, how many thresholds the probability reaches]."""
    shape = [probabilities.shape[1], 2, len(_GRID) + 1]
    reached = tf.searchsorted(_GRID, tf.reshape(probabilities, [-1]), side="right")
    first = (2 * tf.range(shape[0]) + tf.cast(labels, tf.int32)) * shape[2]
    counts = head.running_total("histogram", [int(np.prod(shape))])
    ones = tf.IndexedSlices(tf.constant(1, tf.float64), tf.reshape(first, [-1]) + reached)
    return {"histogram": (tf.reshape(counts, shape), counts.scatter_add(ones).op)}


def _counts(results: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The hits and the predictions at each threshold [labels, grid], and support [labels, 1]."""
    reaching = np.cumsum(results["histogram"][..., ::-1], axis=2)[..., ::-1]
    return reaching[:, 1, 1:], reaching.sum(axis=1)[:, 1:], reaching[:, 1, :1]
