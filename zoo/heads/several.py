"""Several targets on one network. Each has its own head, and their losses add up."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np
import tensorflow as tf

from input_fns.clients.cells import Columns
from input_fns.clients.settings import Step, step
from input_fns.features.feature import Arrays, input_name
from input_fns.prepare import Evaluation
from input_fns.targets.several import Several, own_counts
from zoo.base.errors import ZooError, nearest
from zoo.display import terminal
from zoo.display.json_values import by_row
from zoo.display.markup import Markup
from zoo.heads.head import (
    DEFAULT_SIGNATURE,
    Direction,
    Head,
    Hidden,
    Json,
    Loss,
    Metric,
    Predict,
    Signature,
)
from zoo.hparams import HParams

# Keys that stand beside the columns' own, in a prediction or in an evaluation.
_TAKEN = ("id", "step", "examples", "loss", "calibration", "per_class")


class SeveralHeads(Head, name="several"):
    @functools.cached_property
    def _heads(self) -> dict[str, Head]:
        """By column."""
        heads: dict[str, Head] = {}
        for column, target in cast(Several, self.schema.target).parts.items():
            if column in _TAKEN:
                raise ZooError(
                    f"--label_columns: results have a key {column!r} of their own; rename that "
                    "column"
                )
            schema = dataclasses.replace(self.schema, layout=target.layout, target=target)
            part = input_name(column, [head.part for head in heads.values()])
            heads[column] = Head.of(schema, self.calibration.get(column), part)
        return heads

    @property
    def example_signatures(self) -> tuple[str, ...]:  # type: ignore[override]
        heads = self._heads.values()
        return tuple(f"{head.part}/{name}" for head in heads for name in head.example_signatures)

    def parts(self) -> Sequence[Head]:
        return list(self._heads.values())

    def loss(self, hidden: Hidden, labels: Any, hparams: HParams, training: bool) -> Loss:
        """A mean over the rows, to which a missing target adds nothing."""
        sums, rows = [], tf.reduce_sum(hidden.weights())
        metrics: dict[str, Any] = {}
        for column, head in self._heads.items():
            loss = head.loss(hidden, labels[column], head.own_hparams(hparams), training)
            weight = (hparams.target_weights or {}).get(column, 1.0) * loss.weight
            sums.append(weight * loss.mean)
            if not training:
                own = {"loss": tf.compat.v1.metrics.mean(loss.mean, loss.weight)}
                own |= loss.metrics or {}
                metrics |= {f"{head.part}/{k}": v for k, v in own.items()}
                share = tf.math.divide_no_nan(weight, rows)
                metrics[f"{head.part}.share"] = tf.compat.v1.metrics.mean(share, rows)
        return Loss(tf.math.divide_no_nan(tf.add_n(sums), rows), rows, metrics or None)

    def signatures(self, hidden: Hidden, hparams: HParams) -> dict[str, Signature]:
        outputs: dict[str, tf.Tensor] = {}
        signatures: dict[str, Signature] = {}
        for head in self._heads.values():
            own = head.signatures(hidden, head.own_hparams(hparams))
            default = own.pop(DEFAULT_SIGNATURE).outputs
            outputs |= {head.output_name(name): values for name, values in default.items()}
            signatures |= {f"{head.part}/{name}": one for name, one in own.items()}
        return {DEFAULT_SIGNATURE: Signature(outputs), **signatures}

    def directions(self) -> dict[str, Direction]:
        return super().directions() | {
            f"{name}:{column}": direction
            for column, head in self._heads.items()
            for name, direction in head.directions().items()
            if name != "loss"
        }

    def notes(self, hparams: HParams) -> list[str]:
        labels = [label for head in self._heads.values() for label in head.schema.target.labels]
        _check_names("target_weights", hparams.target_weights, list(self._heads), "label column")
        _check_names("class_weights", hparams.class_weights, labels, "label of the training data")
        if not any((hparams.target_weights or {}).get(column, 1.0) for column in self._heads):
            raise ZooError("target_weights are all 0, so nothing would be learnt; raise one")
        return [note for head in self._heads.values() for note in head.notes(hparams)]

    def calibrate(self, results: Mapping[str, Any], hparams: HParams) -> Json:
        found = {
            column: head.calibrate(_within(f"{head.part}/", results), head.own_hparams(hparams))
            for column, head in self._heads.items()
        }
        return {column: calibration for column, calibration in found.items() if calibration}

    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> Json:
        shared = {name: results[name] for name in ("global_step", "loss")}
        summary = super().summarise(shared, data)
        for column, head in self._heads.items():
            own = shared | _within(f"{head.part}/", results)
            summary[column] = head.summarise(own, _own_data(head, data))
            del summary[column]["step"]
            if None not in (summary["loss"], summary[column]["loss"]):
                by_calibration = summary[column]["loss"] - float(own["loss"])
                summary["loss"] += float(results[f"{head.part}.share"]) * by_calibration
            if not summary[column]["examples"]:
                summary[column]["loss"] = None
        return summary

    def figures(self, metrics: Json) -> Json:
        return super().figures(metrics) | {
            f"{name}:{column}": value
            for column, head in self._heads.items()
            for name, value in head.figures(metrics[column]).items()
            if name not in ("loss", "examples")
        }

    def formatter(self) -> Step:
        parts = [(column, head.part, head.formatter()) for column, head in self._heads.items()]
        return step(targets_by_row, parts=parts)

    def metrics_of(self, predictions: Sequence[Json], labels: Sequence[Any]) -> dict[str, Metric]:
        def on_rows(metric: Metric, rows: list[int]) -> Metric:
            indices = np.array(rows)
            return lambda weights: metric(weights[indices])

        metrics: dict[str, Metric] = {}
        for (column, head), own in zip(self._heads.items(), zip(*labels, strict=True), strict=True):
            rows = [row for row, label in enumerate(own) if label is not None]
            said, true = [predictions[row][column] for row in rows], [own[row] for row in rows]
            found = head.metrics_of(said, true) if rows else {}
            metrics |= {f"{k}:{column}": on_rows(v, rows) for k, v in found.items() if k != "loss"}
        return metrics

    def mistakes(self, data: Evaluation, predict: Predict) -> Json:
        def own(head: Head, names: Sequence[str]) -> Iterator[Arrays]:
            return (_outputs_of(head.part, one) for one in predict([*map(head.output_name, names)]))

        return {
            column: head.mistakes(_own_data(head, data), functools.partial(own, head))
            for column, head in self._heads.items()
        }

    def tables(self, metrics: Json) -> str:
        parts = [
            f"{terminal.printable(c)}:\n{h.tables(metrics[c])}" for c, h in self._heads.items()
        ]
        return "\n\n".join([terminal.figures_table(metrics), *parts])

    def report_sections(self, best: Json, mistakes: Any) -> list[Markup | None]:
        return [
            section
            for column, head in self._heads.items()
            for section in head.report_sections(
                {"step": best.get("step"), **best.get(column, {})}, (mistakes or {}).get(column)
            )
        ]


def _within(prefix: str, named: Mapping[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(prefix): named[name] for name in named if name.startswith(prefix)}


def targets_by_row(
    outputs: Arrays,
    columns: Columns,
    *,
    parts: Sequence[tuple[str, str, Callable[..., list[Json]]]],
) -> list[Json]:
    return by_row({name: said(_outputs_of(part, outputs), columns) for name, part, said in parts})


def _outputs_of(part: str, outputs: Arrays) -> Arrays:
    """The part `price` does not own `price_eur_value`."""
    return {k: v for k, v in _within(f"{part}_", outputs).items() if "_" not in k}


def _own_data(head: Head, data: Evaluation) -> Evaluation:
    return Evaluation(data.shards, own_counts(head.schema.target, data.unseen))


def _check_names(hparam: str, given: Any, known: list[str], what: str) -> None:
    for name in given if isinstance(given, dict) else ():
        if name not in known:
            advice = f"the nearest is {nearest(name, known)!r}" if known else "leave it out"
            raise ZooError(f"{hparam} names {name!r}, which is no {what}; {advice}")
