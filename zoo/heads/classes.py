"""One class for each example. It adds the layer `logits` to a network's [B, units]."""

import heapq
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.clients.cells import Columns
from input_fns.clients.settings import Step, step
from input_fns.features.feature import Arrays
from input_fns.prepare import Evaluation
from input_fns.targets.classes import MISSING_ID
from zoo.base.errors import ZooError, nearest
from zoo.display import scores, terminal
from zoo.display.json_values import to_json
from zoo.display.markup import Markup
from zoo.heads import baselines, class_metrics, decision, head, temperature
from zoo.heads.baselines import Comparison, Scores, logistic
from zoo.heads.class_metrics import UNSEEN, as_counts
from zoo.heads.curves import Tally
from zoo.heads.head import Direction, Head, Hidden, Json, Loss, Metric, Predict, Signature
from zoo.hparams import HParams


class Classifier(Head, name="classes"):
    example_signatures = (head.CLASSIFICATION,)
    score_output = "probabilities"
    column_outputs = ("label", "probabilities")
    pretrained_task = "classification"

    @property
    def is_binary(self) -> bool:  # type: ignore[override]
        return len(self.schema.target.labels) == 2

    def _logits(self, hidden: Hidden) -> tf.Tensor:
        return self.logits(hidden, len(self.schema.target.labels))

    def _class_weights(self, hparams: HParams) -> np.ndarray:
        counts = np.array(self.schema.target.fitted.label_counts)
        balanced = counts.sum() / (len(counts) * np.maximum(counts, 1))
        return class_weights(hparams, self.schema.target.labels, balanced)

    def _calibrated(self, logits: Any, hparams: HParams, calibration: Json) -> Any:
        if "temperature" not in calibration:
            return logits
        weights, counts = self._class_weights(hparams), self.schema.target.fitted.label_counts
        learnt = _in_effect(weights, counts, hparams.batch_size * hparams.accumulate_steps)
        return temperature.tempered(logits, calibration["temperature"], learnt)

    def _positive(self, hparams: HParams) -> int:
        """Of two classes, the id of the one that a threshold and the curves are about."""
        target = self.schema.target
        first, second = target.fitted.label_counts
        return target.ids.get(hparams.positive_label or "", int(second <= first))

    def loss(self, hidden: Hidden, labels: tf.Tensor, hparams: HParams, training: bool) -> Loss:
        logits, labels, weights = self._logits(hidden), tf.cast(labels, tf.int64), hidden.weights()
        true = tf.one_hot(labels, logits.shape[1])  # zeros for a negative id, which weighs nothing
        if training:
            weights *= tf.reduce_sum(true * self._class_weights(hparams).astype("f"), axis=1)
            true += hparams.label_smoothing * (1 / logits.shape[1] - true)
            return Loss(*head.weighted_mean(_cross_entropy(logits, true), weights))

        # Plain cross-entropy, so that runs compare whatever their smoothing and class weights.
        def losses_at(value: tf.Tensor) -> tf.Tensor:
            return _cross_entropy(self._calibrated(logits, hparams, {"temperature": value}), true)

        answered = (tf.boolean_mask(x, labels > MISSING_ID) for x in (logits, labels, weights))
        has_threshold = hparams.decision_threshold is not None
        metrics = class_metrics.classification_metrics(*answered, with_margins=has_threshold)
        weights *= tf.cast(labels >= 0, tf.float32)
        if hparams.calibrate_probabilities:
            metrics |= temperature.metrics(losses_at, weights)
        return Loss(*head.weighted_mean(_cross_entropy(logits, true), weights), metrics)

    def signatures(self, hidden: Hidden, hparams: HParams) -> dict[str, Signature]:
        logits, names = self._logits(hidden), tf.constant(list(self.schema.target.labels))
        classes = tf.tile(names[tf.newaxis], [tf.shape(logits)[0], 1])
        if "margin" in self.calibration:
            chosen = tf.cast(logits[:, 1] - logits[:, 0] > self.calibration["margin"], tf.int64)
        else:
            chosen = tf.argmax(logits, axis=1)
        label = tf.gather(names, chosen)
        probabilities = tf.nn.softmax(self._calibrated(logits, hparams, self.calibration))
        outputs = {"label": label, "classes": classes, "probabilities": probabilities}
        return {
            head.DEFAULT_SIGNATURE: Signature(outputs),
            head.CLASSIFICATION: Signature({"scores": probabilities, "classes": classes}),
        }

    def directions(self) -> dict[str, Direction]:
        auc: dict[str, Direction] = {"auc": "max"} if self.is_binary else {}
        return {"accuracy": "max", "macro_f1": "max", **auc, "loss": "min"}

    def default_metric(self, hparams: HParams) -> str:
        """A threshold trades accuracy for something else."""
        return "accuracy" if hparams.decision_threshold is None else "loss"

    def metrics_per_class(self) -> list[str]:
        return class_metrics.per_class_names(self.schema.target.labels)

    def calibrate(self, results: Mapping[str, Any], hparams: HParams) -> Json:
        found, wanted = temperature.fit(results, hparams), hparams.decision_threshold
        if wanted is None or not self.is_binary:
            return found
        labels, positive = self.schema.target.labels, self._positive(hparams)
        # The positive class's log odds are a straight line in the margin.
        logits = self._calibrated(np.array([[0.0, 0.0], [0.0, 1.0]]), hparams, found)
        at_0, at_1 = logits[:, positive] - logits[:, 1 - positive]
        if isinstance(wanted, float):
            log_odds = np.log(max(wanted, 1e-30) / (1 - wanted))
            found["margin"] = float((log_odds - at_0) / (at_1 - at_0))
        else:
            found |= decision.choose(results["margins"], labels, positive, wanted)
        threshold = (1 + np.tanh((at_0 + found["margin"] * (at_1 - at_0)) / 2)) / 2
        return found | {"positive_label": labels[positive], "threshold": float(threshold)}

    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> Json:
        """Each label that training did not have is a class too."""
        results = {**results, **temperature.loss(results, self.calibration)}
        if "margin" in self.calibration:
            results |= _at_threshold(results, self.calibration["margin"])
        labels, summary = list(self.schema.target.labels), super().summarise(results, data)
        counts = dict(zip(labels, as_counts(results["class_counts"]), strict=True))
        counts |= {label: [0, 0, support] for label, support in data.unseen.items()}
        summary["per_class"] = per_class = class_metrics.per_class_scores(counts)
        summary["examples"] = int(results["examples"])
        if per_class:
            summary["macro_f1"] = float(np.mean([one["f1"] for one in per_class.values()]))
        if (positive := self.calibration.get("positive_label")) in per_class:
            per_class[str(positive)]["threshold"] = self.calibration["threshold"]
        if "confusion_matrix" in results:
            names = [*labels, UNSEEN] if data.unseen else labels
            square = np.pad(results["confusion_matrix"], [(0, 0), (0, 1)])
            cells = as_counts(square[: len(names), : len(names)])
            summary["confusion_matrix"] = {"labels": names, "counts": cells}
        return summary

    def baselines(self, data: Comparison, hparams: HParams) -> Scores:
        column, classes = self.schema.layout.label_column, len(self.schema.target.labels)
        training, _ = data.labelled(column, lambda labels: labels >= 0)
        _, held_out = data.labelled(column, lambda labels: labels > MISSING_ID)
        labels, weights, is_known = held_out.labels, held_out.weights, held_out.labels >= 0
        if not (len(training.labels) and is_known.any()):
            return {}
        # The sample may lack rare classes, so it only says how heavy each one's examples are.
        sums = (np.bincount(training.labels, one, classes) for one in (training.weights, None))
        heaviness = np.divide(*(one + 1e-9 for one in sums))
        totals = heaviness * self.schema.target.fitted.label_counts
        answers = {"constant": totals[np.newaxis] / totals.sum()}
        if classes <= baselines.MOST_OUTPUTS and training.inputs is not None:
            answers["linear"] = logistic(training, training.labels, held_out.inputs, classes)

        def score(probabilities: np.ndarray) -> dict[str, float]:
            each = np.broadcast_to(probabilities, (len(labels), classes))
            losses = -baselines.log(each[np.arange(len(labels)), labels])
            return {
                "loss": np.average(losses[is_known], weights=weights[is_known]),
                "accuracy": held_out.mean(probabilities.argmax(axis=1) == labels),
            }

        return {name: score(answer) for name, answer in answers.items()}

    def curves(self, batches: Iterable[tuple[np.ndarray, ...]], hparams: HParams) -> Json:
        """Of more than two classes: how reliable the likeliest is, and how all of them rank."""
        reliability, ranking = Tally(), Tally()
        shown = [self._positive(hparams)] if self.is_binary else slice(None)
        for probabilities, labels, weights in batches:
            weights = weights * (labels > MISSING_ID)
            are_true = labels[:, None] == np.arange(probabilities.shape[1])
            ranking.add(probabilities[:, shown], are_true[:, shown], weights)
            if not self.is_binary:
                is_right = probabilities.argmax(axis=1) == labels
                reliability.add(probabilities.max(axis=1), is_right, weights)
        if not self.is_binary:
            return {"reliability": reliability.reliability(), "ranking": ranking.ranking()}
        label = self.schema.target.labels[self._positive(hparams)]
        return {"label": label, "reliability": ranking.reliability(), "ranking": ranking.ranking()}

    def prediction_columns(self, outputs: Arrays) -> Json:
        pairs = zip(self.schema.target.labels, outputs["probabilities"].T, strict=True)
        return {"label": outputs["label"], "probabilities": dict(pairs)}

    def formatter(self) -> Step:
        return step(classes_by_row)

    def metrics_of(self, predictions: Sequence[Json], labels: Sequence[Any]) -> dict[str, Metric]:
        pairs = list(zip(predictions, labels, strict=True))
        of_truth = np.array([one["probabilities"].get(label, math.nan) for one, label in pairs])
        is_known = ~np.isnan(of_truth)
        losses = -np.log(np.maximum(np.where(is_known, of_truth, 1), np.finfo(np.float32).tiny))
        metrics = {
            "accuracy": head.ratio_of([one["label"] == label for one, label in pairs]),
            "macro_f1": head.macro_f1_of(([one["label"]], [label]) for one, label in pairs),
            "loss": head.ratio_of(losses, is_known),
        }
        if self.is_binary:
            first, second = self.schema.target.labels
            said = [one["probabilities"] for one in predictions]
            odds = np.array([one[second] / max(one[first], 1e-300) for one in said])
            metrics["auc"] = class_metrics.auc_of(
                odds, *(np.array(labels) == c for c in (first, second))
            )
        return metrics

    def mistakes(self, data: Evaluation, predict: Predict) -> list[Json]:
        """Those that the model is most confident of."""
        answers = []
        for batch in predict(["label", "probabilities"]):
            ids = [self.schema.target.ids[label.decode()] for label in batch["label"]]
            answers.append((ids, batch["probabilities"][np.arange(len(ids)), ids]))
        predicted, probability = (np.concatenate(parts) for parts in zip(*answers, strict=True))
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


def classes_by_row(outputs: Arrays, columns: Columns) -> list[Json]:
    classes = to_json("classes", outputs["classes"][0])
    said = (to_json(name, outputs[name]) for name in ("label", "probabilities"))
    return [
        {"label": label, "probabilities": dict(zip(classes, probabilities, strict=True))}
        for label, probabilities in zip(*said, strict=True)
    ]


def _cross_entropy(logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    return -tf.reduce_sum(targets * tf.nn.log_softmax(logits), axis=1)


def _in_effect(weights: np.ndarray, counts: Sequence[int], batch_size: int) -> np.ndarray:
    """Class weights as training feels them: each batch is divided by the sum of its own.

    This is the mean of weight / sum over random batches, by 1 / x = the integral of exp(-t x).
    """
    if (weights == weights[0]).all():
        return np.ones_like(weights)
    frequencies = np.array(counts) / sum(counts)
    times = np.geomspace(1e-9, 1e4, 300)[:, np.newaxis] / (frequencies @ weights)
    decays = np.exp(-times * weights)
    others = (decays @ frequencies)[:, np.newaxis] ** (batch_size - 1)
    felt = weights * np.sum(times * decays * others, axis=0)
    return np.asarray(felt / (frequencies @ felt))


def _at_threshold(results: Mapping[str, Any], margin: float) -> Json:
    """The results that depend on which of two labels an example gets."""
    matrix = results["confusion_matrix"].copy()  # its last row, of unseen labels, stays as it is
    matrix[:2] = decision.class_counts(results["margins"], margin)
    hits = np.diag(matrix)
    return {
        "accuracy": hits.sum() / (matrix.sum() or math.nan),
        "class_counts": np.c_[hits, matrix.sum(axis=0), matrix[:2].sum(axis=1)],
        "confusion_matrix": matrix,
    }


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
