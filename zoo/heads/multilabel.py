"""A set of labels for each example: a probability for each label, and a threshold on it.

An evaluation counts the examples between each two of a grid of thresholds. Those counts give the
exact scores at every one of them, so the held-out part can choose.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.clients.cells import Columns
from input_fns.clients.settings import Step, step
from input_fns.features.feature import Arrays
from input_fns.prepare import Evaluation
from zoo.display import scores, terminal
from zoo.display.json_values import to_json
from zoo.display.markup import Markup
from zoo.heads import baselines, class_metrics, classes, head, temperature
from zoo.heads.baselines import Comparison, Scores, logistic
from zoo.heads.curves import Tally
from zoo.heads.head import Direction, Head, Hidden, Json, Loss, Metric, Predict, Signature
from zoo.hparams import HParams

_LOGITS = np.arange(-240, 161) / 20
_GRID = (1 / (1 + np.exp(-_LOGITS))).astype(np.float32)
# F1 on a few examples is jagged. So a label's curve is smoothed over this distance in logits, and
# is mixed with the mean curve of all labels as if that came from this many more examples.
_SMOOTHING = 0.3
_BORROWED_EXAMPLES = 5


class MultilabelClassifier(Head, name="multilabel"):
    example_signatures = (head.CLASSIFICATION,)
    score_output = "probabilities"
    pretrained_task = "multilabel classification"

    @property
    def _frequencies(self) -> np.ndarray:
        counts = np.array(self.schema.target.fitted.label_counts, np.float32)
        return (counts + 0.5) / (max(self.schema.examples, counts.max()) + 1)

    @property
    def _prior(self) -> np.ndarray:
        """Each label starts at its frequency, or the first steps would only unlearn a half."""
        return np.asarray(np.log(self._frequencies / (1 - self._frequencies)))

    def _thresholds(self, *, calibrated: bool) -> np.ndarray:
        """The network's own probabilities decide, since calibration can round them to 0 or 1."""
        found = self.calibration.get("thresholds", {})
        if calibrated and "temperature" in self.calibration:
            found = self.calibration["calibrated_thresholds"]
        return np.array([found.get(label, 0.5) for label in self.schema.target.labels], np.float32)

    def _logits(self, hidden: Hidden) -> tf.Tensor:
        return self.logits(hidden, len(self._prior), prior=self._prior)

    def _class_weights(self, hparams: HParams) -> np.ndarray:
        balanced = (1 - self._frequencies) / self._frequencies
        return classes.class_weights(hparams, self.schema.target.labels, balanced).astype("f")

    def _calibrated(self, logits: Any, hparams: HParams, calibration: Json) -> Any:
        """A higher temperature draws each label towards its frequency."""
        if "temperature" not in calibration:
            return logits
        weights = self._class_weights(hparams)
        return self._prior + temperature.tempered(
            logits - self._prior, calibration["temperature"], weights
        )

    def loss(self, hidden: Hidden, labels: tf.Tensor, hparams: HParams, training: bool) -> Loss:
        logits, labels = self._logits(hidden), tf.cast(labels, tf.float32)
        weights = hidden.weights()
        if training:
            targets = labels + hparams.label_smoothing * (self._frequencies - labels)
            losses = _cross_entropy(logits, targets, self._class_weights(hparams))
            return Loss(*head.weighted_mean(losses, weights))

        def losses_at(value: tf.Tensor) -> tf.Tensor:
            return _cross_entropy(self._calibrated(logits, hparams, {"temperature": value}), labels)

        metrics = _metrics(tf.sigmoid(logits), labels, weights)
        if hparams.calibrate_probabilities:
            metrics |= temperature.metrics(losses_at, weights)
        return Loss(*head.weighted_mean(_cross_entropy(logits, labels), weights), metrics)

    def signatures(self, hidden: Hidden, hparams: HParams) -> dict[str, Signature]:
        logits = self._logits(hidden)
        probabilities = tf.sigmoid(self._calibrated(logits, hparams, self.calibration))
        names = tf.constant(list(self.schema.target.labels))
        every = tf.tile(names[tf.newaxis], [tf.shape(probabilities)[0], 1])
        is_chosen = tf.sigmoid(logits) >= self._thresholds(calibrated=False)
        kept = tf.where(is_chosen, probabilities, -1.0)
        ranked, order = tf.math.top_k(kept, k=probabilities.shape[1])
        spellings = tf.constant(["", *self.schema.target.labels])
        labels = tf.gather(spellings, tf.where(ranked >= 0, order + 1, 0))  # the likeliest first
        outputs = {"labels": labels, "classes": every, "probabilities": probabilities}
        return {
            head.DEFAULT_SIGNATURE: Signature(outputs),
            head.CLASSIFICATION: Signature({"scores": probabilities, "classes": every}),
        }

    def directions(self) -> dict[str, Direction]:
        return {"macro_f1": "max", "micro_f1": "max", "loss": "min"}

    def metrics_per_class(self) -> list[str]:
        return class_metrics.per_class_names(self.schema.target.labels)

    def calibrate(self, results: Mapping[str, Any], hparams: HParams) -> Json:
        hits, chosen, support = (sums / _mean_weight(results) for sums in _counts(results))
        f1 = 2 * hits / np.maximum(chosen + support, 1e-30)  # [labels, grid]
        mean = f1.sum(axis=0) / max(1, np.count_nonzero(support))
        f1 = (support * f1 + _BORROWED_EXAMPLES * mean) / (support + _BORROWED_EXAMPLES)
        kernel = np.exp(-0.5 * ((_LOGITS[:, None] - _LOGITS) / _SMOOTHING) ** 2)
        smooth = f1 @ (kernel / kernel.sum(axis=0))
        best = np.argmax(smooth - 1e-6 * np.abs(_LOGITS), axis=1)  # a tie goes towards a half
        found, thresholds = temperature.fit(results, hparams), {"thresholds": _GRID[best]}
        if found:
            logits = self._calibrated(_LOGITS[best], hparams, found)
            thresholds["calibrated_thresholds"] = (1 / (1 + np.exp(-logits))).astype(np.float32)
        return found | {
            name: dict(zip(self.schema.target.labels, to_json(name, values), strict=True))
            for name, values in thresholds.items()
        }

    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> Json:
        names = self.schema.target.labels
        at = np.arange(len(names)), np.searchsorted(_GRID, self._thresholds(calibrated=False))
        hits, chosen, support = _counts(results)
        missed = np.outer(list(data.unseen.values()), [0, 0, _mean_weight(results)])
        rows = class_metrics.as_counts(np.r_[np.c_[hits[at], chosen[at], support], missed])
        counts = dict(zip([*names, *data.unseen], rows, strict=True))
        right, said, true = np.sum(list(counts.values()), axis=0).tolist()
        per_class = class_metrics.per_class_scores(counts)
        thresholds = to_json("thresholds", self._thresholds(calibrated=True))
        for name in per_class.keys() & set(names):
            per_class[name]["threshold"] = thresholds[self.schema.target.ids[name]]
        results = {**results, **temperature.loss(results, self.calibration)}
        return super().summarise(results, data) | {
            "micro_f1": 2 * right / (said + true or 1),
            "macro_f1": sum(one["f1"] for one in per_class.values()) / max(len(per_class), 1),
            "per_class": per_class,
        }

    def baselines(self, data: Comparison, hparams: HParams) -> Scores:
        """They have no thresholds, so only the loss compares."""
        training, held_out = data.labelled(self.schema.layout.label_column, lambda _: True)
        is_weighted = self.schema.layout.weight_column is not None
        answers = {"constant": training.mean(training.labels) if is_weighted else self._frequencies}
        if len(self._prior) <= baselines.MOST_OUTPUTS and training.inputs is not None:
            each = (logistic(training, one, held_out.inputs, 2)[:, 1] for one in training.labels.T)
            answers["linear"] = np.column_stack(list(each))
        of_truth = {name: np.where(held_out.labels, p, 1 - p) for name, p in answers.items()}
        return {n: {"loss": -held_out.mean(baselines.log(p).sum(1))} for n, p in of_truth.items()}

    def curves(self, batches: Iterable[tuple[np.ndarray, ...]], hparams: HParams) -> Json:
        tally = Tally()
        for probabilities, labels, weights in batches:
            tally.add(probabilities, labels > 0, weights)
        return {"reliability": tally.reliability(), "ranking": tally.ranking(), "is_pooled": True}

    def formatter(self) -> Step:
        return step(label_sets_by_row)

    def metrics_of(self, predictions: Sequence[Json], labels: Sequence[Any]) -> dict[str, Metric]:
        pairs = list(zip((one["labels"] for one in predictions), labels, strict=True))
        return {"micro_f1": head.f1_of(pairs), "macro_f1": head.macro_f1_of(pairs)}

    def mistakes(self, data: Evaluation, predict: Predict) -> list[Json]:
        """Those with a label that the model added or missed most confidently."""
        probabilities = head.joined(predict(["probabilities"]))["probabilities"]
        true = self.true_labels(data) > 0
        said = probabilities >= self._thresholds(calibrated=True)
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


def label_sets_by_row(outputs: Arrays, columns: Columns) -> list[Json]:
    names = to_json("classes", outputs["classes"][0])
    chosen = (to_json("labels", row[row.astype(bool)]) for row in outputs["labels"])
    return [
        {"labels": labels, "probabilities": dict(zip(names, row, strict=True))}
        for labels, row in zip(chosen, to_json("", outputs["probabilities"]), strict=True)
    ]


def _cross_entropy(logits: tf.Tensor, targets: tf.Tensor, of_present: Any = 1.0) -> tf.Tensor:
    return tf.reduce_sum(tf.nn.weighted_cross_entropy_with_logits(targets, logits, of_present), 1)


def _metrics(probabilities: tf.Tensor, labels: tf.Tensor, weights: tf.Tensor) -> dict[str, Any]:
    """`histogram` is [labels, absent or present, how many thresholds the probability reaches]."""
    shape = [probabilities.shape[1], 2, len(_GRID) + 1]
    reached = tf.searchsorted(_GRID, tf.reshape(probabilities, [-1]), side="right")
    first = (2 * tf.range(shape[0]) + tf.cast(labels, tf.int32)) * shape[2]
    counts = head.running_total("histogram", [int(np.prod(shape))])
    weights = tf.cast(weights, tf.float64)
    added = tf.IndexedSlices(tf.repeat(weights, shape[0]), tf.reshape(first, [-1]) + reached)
    rows = head.running_total("rows", [1])
    return {
        "histogram": (tf.reshape(counts, shape), counts.scatter_add(added).op),
        "rows": (
            tf.convert_to_tensor(rows),
            rows.assign_add(tf.cast(tf.shape(weights), tf.float64)).op,
        ),
    }


def _mean_weight(results: Mapping[str, Any]) -> float:
    return float(results["histogram"][0].sum() / results["rows"][0])


def _counts(results: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The hits and the predictions at each threshold [labels, grid], and support [labels, 1]."""
    reaching = np.cumsum(results["histogram"][..., ::-1], axis=2)[..., ::-1]
    return reaching[:, 1, 1:], reaching.sum(axis=1)[:, 1:], reaching[:, 1, :1]
