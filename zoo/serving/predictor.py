"""Answers with an export, so that `zoo.predict`, `zoo.load` and a server cannot disagree."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from input_fns.modalities import modality_of
from input_fns.source import Rows, Source
from zoo.errors import ZooError
from zoo.serving import opening, python_rows, rest, versions
from zoo.serving.servable import Servable

if TYPE_CHECKING:
    from zoo.run.run import Weights, Which

Prediction = dict[str, Any]

_BATCH_SIZE = 256


class Predictor:
    """Loads an export once, and answers many times, from any number of threads."""

    def __init__(self, version: str) -> None:
        self.description = versions.read_description(version)
        self._modality = modality_of(self.description["schema"])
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
        is_users_own = self.description["schema"]["modality"] == "tensor"
        predictions = _as_they_are(outputs, len(rows)) if is_users_own else _classified(outputs)
        if not rows.ids:
            return predictions
        return [{"id": name, **one} for name, one in zip(rows.ids, predictions, strict=True)]


def _classified(outputs: rest.Arrays) -> list[Prediction]:
    classes = rest.to_json("classes", outputs["classes"][0])
    labels, chances = (rest.to_json(name, outputs[name]) for name in ("label", "probabilities"))
    return [
        {"label": label, "probabilities": dict(zip(classes, row, strict=True))}
        for label, row in zip(labels, chances, strict=True)
    ]


def _as_they_are(outputs: rest.Arrays, count: int) -> list[Prediction]:
    for name, values in outputs.items():
        if values.shape[:1] != (count,):
            raise ZooError(
                f"the prediction {name!r} has the shape {list(values.shape)} for {count} examples; "
                "make the batch its first dimension"
            )
    return rest.by_row({name: rest.to_json(name, values) for name, values in outputs.items()})
