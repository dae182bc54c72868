"""Writes the figures as JSON Lines, for scripts and for the report."""

from collections.abc import Mapping

from hooks import journal
from hooks.inspection import Inspection
from hooks.watcher import Listener
from hooks.window import Figures


class JsonLines(Listener):
    needs_inspections = True

    def __init__(self, model_dir: str) -> None:
        self._metrics = journal.Journal(model_dir, journal.METRICS)
        self._layers = journal.Journal(model_dir, journal.LAYERS)
        self._evaluated: set[int] | None = None

    def on_start(self, step: int) -> None:
        kept = self._metrics.keep(lambda record: record["step"] <= step)
        self._evaluated = {record["step"] for record in kept if record["kind"] == "evaluation"}
        self._layers.keep(lambda record: record["step"] <= step)

    def on_record(self, step: int, figures: Figures | None, inspection: Inspection | None) -> None:
        if figures:
            self._metrics.append({"kind": "train", "step": step, **figures})
        if inspection:
            self._layers.append(inspection.record)

    def on_evaluation(self, step: int, metrics: Mapping[str, float]) -> None:
        if self._evaluated is None or step in self._evaluated:
            self._metrics.keep(lambda old: (old["kind"], old["step"]) != ("evaluation", step))
        if self._evaluated is not None:
            self._evaluated.add(step)
        self._metrics.append({"kind": "evaluation", "step": step, **metrics})
        self._metrics.close()

    def on_end(self, step: int) -> None:
        self._metrics.close()
        self._layers.close()
