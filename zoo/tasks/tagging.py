"""One tag for each token."""

import heapq
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from input_fns.modalities.tokens import TAGS, TOKENS, unpacked
from input_fns.prepare import Evaluation
from input_fns.schema import Schema
from input_fns.sources.source import Rows
from input_fns.sources.tagged import schemes
from input_fns.sources.tagged.schemes import Span
from input_fns.sources.tagged.tag_set import TagSet
from zoo.heads.metrics import UNSEEN, plain_figures, summarise
from zoo.serving import rest
from zoo.tasks.task import Predict, Prediction, Task

_EVALUATION_BATCH_SIZE = 128
_MOST_MISTAKES = 24
_CONTEXT_TOKENS = 12
_UNTYPED = "span"  # what the tags B and I mark


class Tagging(Task):
    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        self._tag_set = TagSet(self.modality.layout)

    def metrics(self, of_the_model: Iterable[str]) -> list[str]:
        absent = () if self._tag_set.has_spans else ("f1", "precision", "recall")
        return [name for name in of_the_model if name not in absent]

    def metrics_per_class(self) -> list[str]:
        scores = ("precision", "recall", "f1")
        return [f"{score}:{kind}" for kind in self._tag_set.types if kind for score in scores]

    def evaluation_batch_size(self, batch_size: int) -> int:
        return _EVALUATION_BATCH_SIZE

    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> dict[str, Any]:
        figures = plain_figures(results, data.shards.examples)
        order = ("step", "examples", "tokens", "loss", "f1", "precision", "recall", "accuracy")
        summary = {name: figures[name] for name in order if name in figures}
        per_class = {}
        if results["class_counts"].any():
            names = [*(kind or _UNTYPED for kind in self._tag_set.types), UNSEEN]
            per_class = summarise({**results, **figures}, names, {})["per_class"]
        return {**summary, "tokens": int(results["tokens"]), "per_class": per_class}

    def predictions(self, outputs: rest.Arrays, rows: Rows) -> list[Prediction]:
        sentences = rows.inputs[self.modality.layout.inputs[0].name]
        return [
            self._prediction(tokens, {name: values[row] for name, values in outputs.items()})
            for row, tokens in enumerate(sentences)
        ]

    def _prediction(self, tokens: list[str], padded: rest.Arrays) -> Prediction:
        tags, confidences = (
            rest.to_json(name, padded[name][: len(tokens)]) for name in ("tags", "confidences")
        )
        spans = [
            {
                **span._asdict(),
                "text": " ".join(tokens[span.start : span.end]),
                "confidence": confidences[span.start],
            }
            for span in (schemes.spans(tags) if self._tag_set.has_spans else ())
        ]
        return {"tokens": tokens, "tags": tags, "confidences": confidences, "spans": spans}

    def mistakes(self, data: Evaluation, predict: Predict) -> list[dict[str, Any]]:
        """Those that the model is most confident of, one at most from a sentence."""
        # Read first, since nothing runs eagerly while Estimator is in the middle of predicting.
        batches = self.modality.evaluation_batches(data.shards, _EVALUATION_BATCH_SIZE)
        stored = [(batch[TOKENS].numpy(), batch[TAGS].numpy()) for batch in batches]

        def worst_of_each() -> Iterator[dict[str, Any]]:
            for batch, outputs in zip(stored, predict(["tags", "confidences"]), strict=True):
                for row, (tokens, true) in enumerate(zip(*batch, strict=True)):
                    said = self._prediction(
                        unpacked(tokens), {n: v[row] for n, v in outputs.items()}
                    )
                    yield from _likeliest(1, self._mistakes(said, unpacked(true)))

        return _likeliest(_MOST_MISTAKES, worst_of_each())

    def _mistakes(self, said: Prediction, true: Sequence[str]) -> Iterator[dict[str, Any]]:
        """A span that was found and is wrong, or that was wanted where nothing was found."""
        tokens, confidences = said["tokens"], said["confidences"]
        found, wanted = self._spans(said["tags"]), self._spans(true)
        missed = [span for span in wanted if not _overlapping(span, found)]
        for span in [span for span in found if span not in wanted] + missed:
            start, end = span.start, span.end
            yield {
                "label": _described(_overlapping(span, wanted), span, tokens),
                "predicted": _described(_overlapping(span, found), span, tokens),
                "probability": min(confidences[start:end]),
                "passage": [
                    " ".join(tokens[max(0, start - _CONTEXT_TOKENS) : start]),
                    " ".join(tokens[start:end]),
                    " ".join(tokens[end : end + _CONTEXT_TOKENS]),
                ],
            }

    def _spans(self, tags: Sequence[str]) -> list[Span]:
        if self._tag_set.has_spans:
            return list(schemes.spans(tags))
        return [Span(tag, index, index + 1) for index, tag in enumerate(tags)]


def _likeliest(count: int, mistakes: Iterable[dict[str, Any]]) -> list[dict[str, Any]]:
    return heapq.nlargest(count, mistakes, key=lambda mistake: mistake["probability"])


def _overlapping(span: Span, others: Iterable[Span]) -> list[Span]:
    return [other for other in others if other.start < span.end and span.start < other.end]


def _described(spans: Sequence[Span], marked: Span, tokens: Sequence[str]) -> str:
    """A span's type, with its words unless they are the marked ones."""
    described = [
        (kind or _UNTYPED)
        + ("" if (start, end) == marked[1:] else f" [{' '.join(tokens[start:end])}]")
        for kind, start, end in spans
    ]
    return ", ".join(described) or "no span"
