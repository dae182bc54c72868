"""Answers with an export, so that `zoo.predict`, `zoo.load` and a server cannot disagree."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from input_fns.features.feature import Arrays
from input_fns.features.graph import Graph
from input_fns.features.unknown_values import UnknownValues
from input_fns.sources.memory import InMemory
from input_fns.sources.source import Rows, Source
from zoo import models
from zoo.base.errors import ZooError
from zoo.display.json_values import by_row, to_json
from zoo.heads.head import DEFAULT_SIGNATURE, DRAW, EMBED, Head, Json, joined
from zoo.heads.sampling import GENERATE, Sampling
from zoo.serving.batch_plan import MOST_ROWS, BatchPlan, config_for_bulk
from zoo.serving.columns import Batch, PredictionColumns
from zoo.serving.overlap import overlapped
from zoo.serving.servable import Servable
from zoo.storage import repair, versions
from zoo.storage.folder import open_schema

Answer = Callable[[Rows], list[Json]]
_Result = TypeVar("_Result")


class Predictor:
    """Loads an export once, and answers many times, from any number of threads."""

    def __init__(self, version: str, *, for_bulk: bool = False) -> None:
        """`for_bulk` says that the process does nothing but predict a source's rows."""
        self.description = versions.read_description(version)
        assets = os.path.join(version, repair.ASSETS)
        self._schema = open_schema(self.description, assets)
        config = config_for_bulk(self._schema) if for_bulk else None
        self.head, self._servable = Head.of(self._schema), Servable(version, config)
        self._plan = BatchPlan.of(self._schema, self._servable.output_size(DEFAULT_SIGNATURE))
        self._aliases = {one.name: one.column for one in self._schema.inputs() if one.column}
        shares = self.description.get("unknown_shares", {})
        self._unknown = UnknownValues(
            dataclasses.replace(one, usual_share=shares.get(one.column, one.usual_share))
            for one in self._schema.lookups()
        )

    def predict(self, rows: Iterable[Any]) -> list[Json]:
        """One prediction for each row, in order. A bad row is a `ValueError` that names it."""
        return self._all(rows, None)

    def embed(self, rows: Iterable[Any]) -> np.ndarray:
        """float32 [rows, size], from an export that has the signature `embed`."""
        vectors = [one["embedding"] for one in self._all(rows, self.embedder())]
        size = self._servable.signatures[EMBED].outputs["embedding"].tensor_shape.dim[1].size
        return np.array(vectors, np.float32).reshape(len(vectors), size)

    def generate(self, rows: Iterable[Any], **settings: Any) -> list[str]:
        """What follows each text. The settings are length, temperature, top_k, top_p and seed."""
        answer = self.generator(Sampling(**settings))
        return [one["continuation"] for one in self._all(rows, answer)]

    def answers_to(self, rows: Iterable[Any]) -> list[Json]:
        """As `predict`, for rows that are known to have unknown values."""
        blocks = InMemory(rows, self._aliases).read(self._schema.layout, labelled=False)
        return [one for _, answers in self.answered(blocks, None) for one in answers]

    def predict_source(
        self, source: Source, answer: Answer | None = None, spec: str = "rows"
    ) -> Iterator[list[Json]]:
        """One prediction, or other answer, for each example, in order, a batch at a time.

        A warning calls the source `spec`.
        """
        return (answers for _, answers in self.answered(self.read(source, spec), answer))

    def read(self, source: Source, spec: str) -> Iterator[Rows]:
        return self._watched(source.read(self._schema.layout, labelled=False), spec)

    def answered(
        self, blocks: Iterable[Rows], answer: Answer | None
    ) -> Iterator[tuple[Rows, list[Json]]]:
        found: Iterator[tuple[Rows, list[Json]]]
        if answer or self._schema.find(Graph):
            found = ((part, (answer or self.answers)(part)) for part in self._parts(blocks))
        else:
            found = self._in_bulk(blocks)
        for part, answers in found:
            if ids := part.ids:
                answers = [{"id": name, **one} for name, one in zip(ids, answers, strict=True)]
            yield part, answers

    def to_write(self, blocks: Iterable[Rows], answer: Answer | None) -> Iterator[Batch]:
        """The answers of `answered`, by column where the head can give them so."""
        has_columns = self.head.column_outputs and self._servable.has_independent_rows
        if answer or not has_columns:
            yield from (answers for _, answers in self.answered(blocks, answer))
            return
        for (group, places), results in self._run(blocks, self._column_outputs):
            outputs = joined(results)
            if places is not None:
                outputs = {name: values[places] for name, values in outputs.items()}
            ids = {"id": np.array(group.ids, object)} if group.ids else {}
            yield PredictionColumns(ids | self.head.prediction_columns(outputs))

    def answers(self, rows: Rows) -> list[Json]:
        if rows.graph and rows.graph.ids and rows.ids:
            by_id = dict(zip(rows.graph.ids, self.answers(rows.graph), strict=True))
            return [by_id[name] for name in rows.ids]
        outputs = self._servable.call(DEFAULT_SIGNATURE, self._request(rows))
        return self.head.predictions(outputs, rows)

    def in_own_format(self, rows: Rows) -> list[Json]:
        return [{"text": text} for text in self.head.in_own_format(self.answers(rows), rows)]

    def scores(self, cells: Arrays) -> list[np.ndarray]:
        """For each target, float64 [N, labels], or [N, 1] for a number."""
        names = [head.output_name(str(head.score_output)) for head in self.head.parts()]
        requests = map(self._request, self._parts([Rows(cells)]))
        outputs = joined(self._servable.call(DEFAULT_SIGNATURE, one, names) for one in requests)
        return [outputs[name].astype(float).reshape(len(outputs[name]), -1) for name in names]

    def embedder(self) -> Answer:
        self._require(EMBED, "give embeddings")
        return lambda rows: self._by_row(EMBED, self._request(rows))

    def drawer(self) -> Callable[[np.ndarray, np.ndarray], Arrays]:
        self._require(DRAW, "draw images")
        return lambda seed, category: self._servable.call(
            DRAW, {"seed": seed, "category": category}
        )

    def generator(self, sampling: Sampling) -> Answer:
        self._require(GENERATE, "continue a text")
        specs = self._servable.inputs(GENERATE)

        def answer(rows: Rows) -> list[Json]:
            request = self._request(rows)
            for name, value in dataclasses.asdict(sampling).items():
                request[name] = np.full(len(rows), value, specs[name].dtype.as_numpy_dtype)
            pairs = zip(request["text"], self._by_row(GENERATE, request), strict=True)
            return [{"text": text, **one} for text, one in pairs]

        return answer

    def _in_bulk(self, blocks: Iterable[Rows]) -> Iterator[tuple[Rows, list[Json]]]:
        for (group, places), results in self._run(blocks, self.answers):
            answers = [one for batch in results for one in batch]
            yield group, answers if places is None else [answers[place] for place in places]

    def _run(
        self, blocks: Iterable[Rows], run: Callable[[Rows], _Result]
    ) -> Iterator[tuple[tuple[Rows, np.ndarray | None], list[_Result]]]:
        """Each group of rows, where each row is among its batches, and their results."""
        groups = (group for rows in blocks for group in rows.parts(self._plan.group_size))
        planned = ((group, *self._plan.batches(group)) for group in groups)
        work = (((group, places), batches) for group, places, batches in planned)
        if self._servable.decodes_jpeg:  # which takes over stderr, where the reader warns
            return ((key, list(map(run, batches))) for key, batches in work)
        return overlapped(run, work)

    def _column_outputs(self, rows: Rows) -> Arrays:
        return self._servable.call(DEFAULT_SIGNATURE, self._request(rows), self.head.column_outputs)

    def _require(self, signature: str, ability: str) -> None:
        if signature not in self._servable.signatures:
            able = models.those_that(lambda model: signature in model.signatures)
            raise ZooError(f"the model {self.description['model']} cannot {ability}; {able} can")

    def _request(self, rows: Rows) -> dict[str, np.ndarray]:
        return self._schema.joined(lambda feature: feature.request(rows))

    def _by_row(self, signature: str, request: Arrays) -> list[Json]:
        outputs = self._servable.call(signature, request)
        return by_row({name: to_json(name, values) for name, values in outputs.items()})

    def _all(self, rows: Iterable[Any], answer: Answer | None) -> list[Json]:
        batches = self.predict_source(InMemory(rows, self._aliases), answer)
        return [prediction for batch in batches for prediction in batch]

    def _watched(self, blocks: Iterable[Rows], spec: str) -> Iterator[Rows]:
        samples = self._unknown.samples()
        for rows in blocks:
            for column, sample in samples.items():
                sample.add(rows.inputs[column])
            yield rows
        self._unknown.check(spec, samples)

    def _parts(self, blocks: Iterable[Rows]) -> Iterator[Rows]:
        if self._schema.find(Graph):  # whose nodes need each other
            blocks = list(filter(len, blocks))
            is_cut = blocks[1:] and blocks[0].graph is None
            yield from [Rows.joined(blocks)] if is_cut else blocks
            return
        size = min(MOST_ROWS, self._schema.evaluation_batch_size(1))
        for rows in blocks:
            yield from rows.parts(size)
