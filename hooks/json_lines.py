"""Writes the measurements as JSON Lines, for scripts and for the report."""

import math
from collections.abc import Mapping

from hooks import journal
from hooks.inspection import Inspection
from hooks.scalars import Scalars
from hooks.training_monitor import Callback


class JsonLines(Callback):
    needs_inspections = True

    def __init__(self, model_dir: str) -> None:
        self._metrics = journal.Journal(model_dir, journal.METRICS)
        self._layers = journal.Journal(model_dir, journal.LAYERS)
        self._newest_evaluation = math.inf  # No later step can have been evaluated already.

    def on_start(self, step: int) -> None:
        self._newest_evaluation = step
        self._metrics.keep(lambda record: record["step"] <= step)
        self._layers.keep(lambda record: record["step"] <= step)

    def on_record(self, step: int, summary: Scalars | None, inspection: Inspection | None) -> None:
        if summary:
            self._metrics.append({"kind": "train", "step": step, **summary})
        if inspection:
            self._layers.append(inspection.record)

    def on_evaluation(self, step: int, metrics: Mapping[str, float]) -> None:
        if step <= self._newest_evaluation:
            self._metrics.keep(lambda old: (old["kind"], old["step"]) != ("evaluation", step))
        self._newest_evaluation = max(self._newest_evaluation, step)
        self._metrics.append({"kind": "evaluation", "step": step, **metrics})
        self._metrics.close()

    def on_end(self, step: int) -> None:
        self._metrics.close()
        self._layers.close()
