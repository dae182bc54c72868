"""Answers with an export, so that `zoo.predict`, `zoo.load` and a server cannot disagree."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from input_fns.sources.source import Rows, Source
from zoo.base.errors import ZooError
from zoo.heads.sampling import Sampling
from zoo.serving import opening, python_rows, rest
from zoo.serving.servable import Servable
from zoo.storage import versions
from zoo.tasks import task_of
from zoo.tasks.task import Prediction

if TYPE_CHECKING:
    from zoo.run.run import Weights, Which

_MOST_ROWS = 256
_EMBED = "embed"
_GENERATE = "generate"

Answer = Callable[[Rows], list[Prediction]]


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
        return self._all(rows, self._predict)

    def embed(self, rows: Iterable[Any]) -> np.ndarray:
        """float32 [rows, size], from an export that has the signature `embed`."""
        vectors = [one["embedding"] for one in self._all(rows, self.embedder())]
        size = self._servable.signatures[_EMBED].outputs["embedding"].tensor_shape.dim[1].size
        return np.array(vectors, np.float32).reshape(len(vectors), size)

    def generate(self, rows: Iterable[Any], **settings: Any) -> list[str]:
        """What follows each text. The settings are length, temperature, top_k, top_p and seed."""
        answer = self.generator(Sampling(**settings))
        return [one["continuation"] for one in self._all(rows, answer)]

    def predict_source(
        self, source: Source, answer: Answer | None = None
    ) -> Iterator[list[Prediction]]:
        """One prediction, or other answer, for each example, in order, a batch at a time."""
        return self._batches(
            source.read(self._modality.layout, labelled=False), answer or self._predict
        )

    def embedder(self) -> Answer:
        self._require(_EMBED, "give embeddings; bert can")
        return lambda rows: self._by_row(_EMBED, self._modality.request(rows))

    def generator(self, sampling: Sampling) -> Answer:
        self._require(_GENERATE, "continue a text; lm can")
        specs = self._servable.inputs(_GENERATE)

        def answer(rows: Rows) -> list[Prediction]:
            request = dict(self._modality.request(rows))
            for name, value in dataclasses.asdict(sampling).items():
                request[name] = np.full(len(rows), value, specs[name].dtype.as_numpy_dtype)
            pairs = zip(request["text"], self._by_row(_GENERATE, request), strict=True)
            return [{"text": text, **one} for text, one in pairs]

        return answer

    def _require(self, signature: str, ability: str) -> None:
        if signature not in self._servable.signatures:
            raise ZooError(f"the model {self.description['model']} cannot {ability}")

    def _predict(self, rows: Rows) -> list[Prediction]:
        outputs = self._servable.call(rest.DEFAULT_SIGNATURE, self._modality.request(rows))
        return self._task.predictions(outputs, rows)

    def _by_row(self, signature: str, request: rest.Arrays) -> list[Prediction]:
        outputs = self._servable.call(signature, request)
        return rest.by_row({name: rest.to_json(name, values) for name, values in outputs.items()})

    def _all(self, rows: Iterable[Any], answer: Answer) -> list[Prediction]:
        batches = self._batches(python_rows.read(rows, self._modality), answer)
        return [prediction for batch in batches for prediction in batch]

    def _batches(self, blocks: Iterable[Rows], answer: Answer) -> Iterator[list[Prediction]]:
        size = min(_MOST_ROWS, self._task.evaluation_batch_size(1))
        for rows in blocks:
            for start in range(0, len(rows), size):
                part = slice(start, start + size)
                inputs = {name: values[part] for name, values in rows.inputs.items()}
                ids = rows.ids and rows.ids[part]
                answers = answer(Rows(inputs, ids=ids))
                if ids:
                    answers = [{"id": name, **one} for name, one in zip(ids, answers, strict=True)]
                yield answers
