"""What the folds' models say of the rows that they never saw: scores, and the predictions."""

import contextlib
import dataclasses
import json
import os
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from hooks.files import replacing
from input_fns import scratch
from input_fns.prepare import Evaluation
from input_fns.sources import LabelledData
from zoo.heads.head import Json
from zoo.run.history import figures_of
from zoo.run.preparation import Prepared
from zoo.run.run import Run
from zoo.run.scorer import EvaluationGraph, summarised
from zoo.serving.predictor import Predictor


class Pool:
    """Evaluates each fold alone, and all of them as one evaluation that changes its model."""

    def __init__(self) -> None:
        self.folds: list[Prepared] = []
        self._results: list[Json] = []
        self._together: Json = {}
        self._totals: list[np.ndarray] = []

    def add(self, fold: Prepared) -> None:
        run, data = fold.run, _unseen(fold)
        prefix = run.checkpoint("best").prefix
        self.folds.append(fold)
        if run.model.is_users_own:
            self._results.append(run.evaluate(data, prefix))
            return
        estimator = run.estimator(run.folder.root)
        with contextlib.closing(EvaluationGraph(run, estimator, data)) as graph:
            self._results.append(alone := graph.evaluate(prefix))
            self._together = graph.evaluate(prefix, self._totals) if self._totals else alone
            self._totals = graph.totals()

    def scores(self) -> tuple[list[Json], Json]:
        """Of each fold and of all their rows, with one calibration that is fitted on all."""
        last, counts = self.folds[-1], [_unseen(fold).shards.examples for fold in self.folds]
        if last.run.model.is_users_own:  # only Estimator evaluates it, so its folds are averaged
            means = {name: one["mean"] for name, one in spread(self._results, "loss").items()}
            return self._results, {"examples": sum(counts), **means}
        calibration = last.run.head.calibrate(self._together, last.run.hparams)
        each = [
            summarised(fold.run, results, _unseen(fold), calibration)
            for fold, results in zip(self.folds, self._results, strict=True)
        ]
        rows = Evaluation(dataclasses.replace(_unseen(last).shards, counts=counts), {})
        return each, summarised(last.run, self._together, rows, calibration)


def _unseen(fold: Prepared) -> Evaluation:
    assert fold.cached.out_of_fold
    return fold.cached.out_of_fold


def spread(each: Sequence[Json], best_metric: str) -> Json:
    """What folds.json holds. A fold that leaves a metric undefined does not count for it."""
    figures = [figures_of(one, best_metric) for one in each]
    found = {}
    for name in dict.fromkeys(k for one in figures for k, v in one.items() if type(v) is float):
        values = [one.get(name) for one in figures]
        known = [value for value in values if value is not None]
        mean, deviation = statistics.fmean(known), statistics.pstdev(known)
        found[name] = {"mean": mean, "std": deviation, "folds": values}
    return found


def write_predictions(
    path: str, runs: Sequence[Run], data: LabelledData, folds: np.ndarray
) -> None:
    """In the data's order. `folds` has each row's number, and 0 for one that has no prediction."""
    with scratch.folder() as private, contextlib.ExitStack() as stack:
        parts = {}
        for number, run in enumerate(runs, start=1):
            parts[number] = stack.enter_context(open(os.path.join(private, str(number)), "w+b"))
            parts[number].writelines(_lines(run, data, folds == number, number))
            parts[number].seek(0)
        with replacing(path) as temporary, tf.io.gfile.GFile(temporary, "wb") as file:
            for number in folds[folds > 0].tolist():
                file.write(parts[number].readline())


def _lines(run: Run, data: LabelledData, is_in_fold: np.ndarray, fold: int) -> Iterator[bytes]:
    """They come from an export, so that each is what `zoo predict` would write."""
    with scratch.folder() as base:
        predictor = Predictor(run.export(run.checkpoint("best"), base=base))
    start = 0
    with data.watch.unchanged():
        for block in data.source.read(run.schema.layout, labelled=True):
            chosen = np.flatnonzero(is_in_fold[start : start + len(block)])
            rows = block.take(chosen)
            answers = (one for _, batch in predictor.answered([rows], None) for one in batch)
            labels: Any = [None] * len(rows) if rows.labels is None else rows.labels
            for index, true, answer in zip(chosen.tolist(), labels, answers, strict=True):
                line = {"row": start + index + 1, "fold": fold, "true": true, **answer}
                text = json.dumps(line, ensure_ascii=False, default=lambda array: array.tolist())
                yield f"{text}\n".encode(errors="backslashreplace")
            start += len(block)
