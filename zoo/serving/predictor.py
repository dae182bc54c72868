"""Answers with an export, so that `zoo.predict`, `zoo.load` and a server cannot disagree."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from input_fns.source import Rows, Source
from zoo.serving import opening, python_rows, rest, versions
from zoo.serving.servable import Servable
from zoo.tasks import task_of
from zoo.tasks.task import Prediction

if TYPE_CHECKING:
    from zoo.run.run import Weights, Which

_BATCH_SIZE = 256


class Predictor:
    """Loads an export once, and answers many times, from any number of threads."""

    def __init__(self, version: str) -> None:
        self.description = versions.read_description(version)
        self._task = task_of(self.description["schema"])
        self._modality = self._task.modality
        self._servable = Servable(version)

    @classmethod
    def open(
        cls, path: str, which: "Which" = "best", weights: "Weights" = "averaged"
    ) -> "Predictor":
        with opening.export_of(path, which, weights) as version:
            return cls(version)

    def predict(self, rows: Iterable[Any]) -> list[Prediction]:
        """One prediction for each row, in order. A bad row is a `ValueError` that names it."""
        batches = self._batches(python_rows.read(rows, self._modality))
        return [prediction for batch in batches for prediction in batch]

    def predict_source(self, source: Source) -> Iterator[list[Prediction]]:
        """One prediction for each example, in order, a batch at a time."""
        return self._batches(source.read(self._modality.layout, labelled=False))

    def _batches(self, blocks: Iterable[Rows]) -> Iterator[list[Prediction]]:
        for rows in blocks:
            for start in range(0, len(rows), _BATCH_SIZE):
                part = slice(start, start + _BATCH_SIZE)
                inputs = {name: values[part] for name, values in rows.inputs.items()}
                yield self._answer(Rows(inputs, ids=rows.ids and rows.ids[part]))

    def _answer(self, rows: Rows) -> list[Prediction]:
        outputs = self._servable.call(rest.DEFAULT_SIGNATURE, self._modality.request(rows))
        predictions = self._task.predictions(outputs, rows)
        if not rows.ids:
            return predictions
        return [{"id": name, **one} for name, one in zip(rows.ids, predictions, strict=True)]
