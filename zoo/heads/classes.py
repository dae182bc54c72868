"""One class for each example. It adds the layer `logits` to a network's [B, units]."""

import heapq
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.features.feature import Arrays
from input_fns.prepare import Evaluation
from input_fns.sources.source import Rows
from input_fns.targets.classes import MISSING_ID
from zoo.base.errors import ZooError, nearest
from zoo.display import scores, terminal
from zoo.display.json_values import to_json
from zoo.display.markup import Markup
from zoo.heads import class_metrics, head
from zoo.heads.class_metrics import UNSEEN
from zoo.heads.head import Direction, Head, Hidden, Json, Loss, Predict, Signature
from zoo.hparams import HParams


class Classifier(Head, name="classes"):
    example_signatures = (head.CLASSIFICATION,)

    def _logits(self, hidden: Hidden) -> tf.Tensor:
        return self.logits(hidden, len(self.schema.target.labels))

    def loss(self, hidden: Hidden, labels: tf.Tensor, hparams: HParams, training: bool) -> Loss:
        logits, labels = self._logits(hidden), tf.cast(labels, tf.int64)
        if training:
            counts = np.array(self.schema.target.fitted.label_counts)
            balanced = counts.sum() / (len(counts) * np.maximum(counts, 1))
            weights = class_weights(hparams, self.schema.target.labels, balanced)
            return Loss(*_cross_entropy(logits, labels, weights, hparams.label_smoothing))
        # Plain cross-entropy, so that runs compare whatever their smoothing and class weights.
        mean, weight = _cross_entropy(logits, labels, np.ones(logits.shape[1]), smoothing=0.0)
        answered = (tf.boolean_mask(x, labels > MISSING_ID) for x in (logits, labels))
        return Loss(mean, weight, class_metrics.classification_metrics(*answered))

    def signatures(self, hidden: Hidden, hparams: HParams) -> dict[str, Signature]:
        logits, names = self._logits(hidden), tf.constant(list(self.schema.target.labels))
        classes = tf.tile(names[tf.newaxis], [tf.shape(logits)[0], 1])
        label, probabilities = tf.gather(names, tf.argmax(logits, axis=1)), tf.nn.softmax(logits)
        outputs = {"label": label, "classes": classes, "probabilities": probabilities}
        return {
            head.DEFAULT_SIGNATURE: Signature(outputs),
            head.CLASSIFICATION: Signature({"scores": probabilities, "classes": classes}),
        }

    def directions(self) -> dict[str, Direction]:
        auc: dict[str, Direction] = {"auc": "max"} if len(self.schema.target.labels) == 2 else {}
        return {"accuracy": "max", "macro_f1": "max", **auc, "loss": "min"}

    def metrics_per_class(self) -> list[str]:
        return class_metrics.per_class_names(self.schema.target.labels)

    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> Json:
        """Each label that training did not have is a class too."""
        labels, summary = list(self.schema.target.labels), super().summarise(results, data)
        counts = dict(zip(labels, results["class_counts"].astype(int).tolist(), strict=True))
        counts |= {label: [0, 0, support] for label, support in data.unseen.items()}
        summary["per_class"] = per_class = class_metrics.per_class_scores(counts)
        summary["examples"] = int(results["examples"])
        if per_class:
            summary["macro_f1"] = float(np.mean([one["f1"] for one in per_class.values()]))
        if "confusion_matrix" in results:
            names = [*labels, UNSEEN] if data.unseen else labels
            square = np.pad(results["confusion_matrix"].astype(int), [(0, 0), (0, 1)])
            cells = square[: len(names), : len(names)].tolist()
            summary["confusion_matrix"] = {"labels": names, "counts": cells}
        return summary

    def predictions(self, outputs: Arrays, rows: Rows) -> list[Json]:
        classes = to_json("classes", outputs["classes"][0])
        columns = (to_json(name, outputs[name]) for name in ("label", "probabilities"))
        return [
            {"label": label, "probabilities": dict(zip(classes, probabilities, strict=True))}
            for label, probabilities in zip(*columns, strict=True)
        ]

    def mistakes(self, data: Evaluation, predict: Predict) -> list[Json]:
        """Those that the model is most confident of."""
        batches = (batch["probabilities"] for batch in predict(["probabilities"]))
        tops = [(batch.argmax(1), batch.max(1)) for batch in batches]
        predicted, probability = (np.concatenate(parts) for parts in zip(*tops, strict=True))
        true = self.true_labels(data)
        wrong = np.flatnonzero((predicted != true) & (true > MISSING_ID) & np.isfinite(probability))
        chosen = heapq.nlargest(head.MOST_MISTAKES, wrong, key=probability.__getitem__)
        names = [*self.schema.target.labels, UNSEEN]
        return [
            {
                "label": names[true[index]],
                "predicted": names[predicted[index]],
                "probability": float(probability[index]),
                **shown,
            }
            for index, shown in zip(chosen, self.shown(data, chosen), strict=True)
        ]

    def tables(self, metrics: Json) -> str:
        return terminal.per_class_tables(metrics, "class")

    def report_sections(self, best: Json, mistakes: Any) -> list[Markup | None]:
        return [
            scores.classes(best, self.title("Classes"), "class", "examples"),
            scores.mistakes(mistakes, self.title("Mistakes")),
        ]


def _cross_entropy(
    logits: tf.Tensor, labels: tf.Tensor, by_class: np.ndarray, smoothing: float
) -> tuple[tf.Tensor, tf.Tensor]:
    """The weighted mean of the cross-entropy, and the sum of the weights."""
    classes = logits.shape[1]
    true = tf.one_hot(labels, classes)  # all zeros for a negative id, which then weighs nothing
    weights = tf.reduce_sum(true * by_class.astype(np.float32), axis=1)
    targets = true * (1 - smoothing) + smoothing / classes
    losses = -tf.reduce_sum(targets * tf.nn.log_softmax(logits), axis=1)
    return head.weighted_mean(losses, weights)


def class_weights(hparams: HParams, names: Sequence[str], balanced: np.ndarray) -> np.ndarray:
    if hparams.class_weights == "balanced":
        return balanced
    given = hparams.class_weights or {}
    for label in given:
        if label not in names:
            raise ZooError(
                f"class_weights names {label!r}, which is no label of the training data; the "
                f"nearest is {nearest(label, names)!r}"
            )
    weights = np.array([given.get(name, 1.0) for name in names])
    if not weights.any():
        raise ZooError("class_weights are all 0, so nothing would be learnt; raise one")
    return weights
