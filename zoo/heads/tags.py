"""One tag for each token: a CRF or a softmax, of which only legal sequences are decoded."""

import dataclasses
import heapq
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.clients.cells import Columns
from input_fns.clients.settings import Step, step
from input_fns.features.feature import Arrays
from input_fns.features.token_columns import TOKENS, unpacked
from input_fns.prepare import Evaluation
from input_fns.schema import Schema
from input_fns.sources.tagged.raw_text import passage
from input_fns.sources.tagged.schemes import Span, spans
from input_fns.sources.tagged.tag_set import TagSet
from input_fns.targets.tags import TAGS
from zoo.display import scores, terminal
from zoo.display.json_values import to_json
from zoo.display.markup import Markup
from zoo.heads import head
from zoo.heads.baselines import Comparison, Scores
from zoo.heads.class_metrics import UNSEEN, per_class_names, per_class_scores
from zoo.heads.head import Direction, Head, Hidden, Json, Loss, Metric, Predict, Signature
from zoo.heads.span_metrics import span_metrics, spelled
from zoo.hparams import HParams
from zoo.layers import crf, portability
from zoo.layers.dense import PretrainedLogits
from zoo.layers.packing import Packing
from zoo.layers.variables import constant, variable

_MOST_MISTAKES = 24
_CONTEXT_TOKENS = 12
_UNTYPED = "span"  # what the tags B and I mark


@dataclasses.dataclass(frozen=True, kw_only=True)
class TagHParams(HParams):
    crf: bool = True


@dataclasses.dataclass(frozen=True, eq=False)
class HiddenTokens(Hidden):
    """Its values are [N, units], one row for each real token."""

    packing: Packing
    length: tf.Tensor  # [B]

    def rows_of_each(self) -> tf.Tensor:
        return self.length


class Tagger(Head, name="tags"):
    unit, pretrained_task = "sentences", "tagging"

    def __init__(self, schema: Schema, *rest: Any) -> None:
        super().__init__(schema, *rest)
        self._tag_set = TagSet(schema.layout)

    def _outputs_in(self, classifier: PretrainedLogits) -> list[int] | None:
        """Where the checkpoint's scheme has fewer tags than there are states, some share one."""
        if not self._tag_set.has_spans:
            return classifier.find([[tag] for tag in self._tag_set.types])
        kinds = itertools.product(self._tag_set.types, ("BI", "IMB", "ELIB", "SUBI"))
        states = [[f"{p}-{kind}".rstrip("-") for p in prefixes] for kind, prefixes in kinds]
        return classifier.find([["O"], *states])

    def _potentials(self, hidden: HiddenTokens, hparams: TagHParams) -> tuple[tf.Tensor, ...]:
        """Logits [B, T, K], those with the scores of starting and ending, and moves [K, K]."""
        logits, chain = hidden.packing.unpack(self.logits(hidden, self._tag_set.size)), []
        for name, legal in zip(("start", "transitions", "end"), self._tag_set.legal(), strict=True):
            chain.append(tf.constant(np.where(legal, 0, crf.FORBIDDEN), tf.float32))
            if hparams.crf:
                chain[-1] += variable(f"logits/{name}", legal.shape, constant(0.0))
        start, transitions, end = chain
        return logits, crf.with_borders(logits, hidden.length, start, end), transitions

    def loss(
        self, hidden: HiddenTokens, labels: tf.Tensor, hparams: TagHParams, training: bool
    ) -> Loss:
        tag_set, length = self._tag_set, hidden.length
        logits, unary, transitions = self._potentials(hidden, hparams)
        # A sentence with a tag that the model cannot give has no finite loss, and is left out.
        is_possible = tf.reduce_all(tf.gather(tag_set.possible, labels), axis=1)
        counted = tf.where(is_possible, length, 0)
        if hparams.crf:
            losses = -crf.log_likelihood(unary, transitions, labels, counted)
        else:
            smoothing = hparams.label_smoothing if training else 0.0
            targets = tf.one_hot(labels, tag_set.size) * (1 - smoothing) + smoothing / tag_set.size
            losses = -tf.reduce_sum(targets * tf.nn.log_softmax(logits), axis=2)
            losses *= tf.sequence_mask(counted, tf.shape(labels)[1], tf.float32)
        weight = tf.cast(tf.reduce_sum(counted), tf.float32)
        mean = tf.math.divide_no_nan(tf.reduce_sum(losses), weight)
        if training:
            return Loss(mean, weight)
        predicted = crf.best_path(unary, transitions, length)
        return Loss(mean, weight, span_metrics(predicted, labels, length, tag_set))

    def signatures(self, hidden: HiddenTokens, hparams: TagHParams) -> dict[str, Signature]:
        _, unary, transitions = self._potentials(hidden, hparams)
        transitions = portability.unquantized(transitions, hidden.length)
        states = crf.best_path(unary, transitions, hidden.length)
        opens = tf.gather(self._tag_set.opens, states)
        present = tf.sequence_mask(hidden.length, tf.shape(states)[1])
        blank = len(self._tag_set.type_of) - 1  # a state that is spelt ""
        outputs = {
            "tags": spelled(tf.where(present, states, blank), self._tag_set),
            "confidences": crf.run_probabilities(unary, transitions, states, hidden.length, opens),
        }
        return {head.DEFAULT_SIGNATURE: Signature(outputs)}

    def directions(self) -> dict[str, Direction]:
        if not self._tag_set.has_spans:
            return {"accuracy": "max", "loss": "min"}
        return {"f1": "max", "accuracy": "max", "precision": "max", "recall": "max", "loss": "min"}

    def metrics_per_class(self) -> list[str]:
        return per_class_names(filter(None, self._tag_set.types))

    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> Json:
        figures = super().summarise(results, data) | {"tokens": int(results["tokens"])}
        order = ("step", "examples", "tokens", "loss", "f1", "precision", "recall", "accuracy")
        names = [*(kind or _UNTYPED for kind in self._tag_set.types), UNSEEN]
        counts = dict(zip(names, results["class_counts"].astype(int).tolist(), strict=True))
        summary = {name: figures[name] for name in order if name in figures}
        return summary | {"per_class": per_class_scores(counts)}

    def baselines(self, data: Comparison, hparams: HParams) -> Scores:
        """Every token gets the commonest tag."""
        counts = self.schema.layout.label_counts
        commonest = max(counts, key=counts.__getitem__)
        sentences = (
            one for batch in data.validation.batches([TAGS]) for one in batch[TAGS].numpy()
        )
        hits = [tag == commonest for sentence in sentences for tag in unpacked(sentence)]
        return {"constant": {"accuracy": float(np.mean(hits))}}

    def formatter(self) -> Step:
        tag_set = self._tag_set
        tags = [*tag_set.spellings(), *tag_set.spellings(touching=True)] * tag_set.has_spans
        standard = {tag: tag_set.notation.standard(tag) for tag in tags}
        return step(tags_by_row, column=self.schema.layout.inputs[0].name, standard=standard)

    def metrics_of(self, predictions: Sequence[Json], labels: Sequence[Any]) -> dict[str, Metric]:
        tag_set, said = self._tag_set, (one["tags"] for one in predictions)
        pairs = zip(map(tag_set.spans, said), map(tag_set.spans, labels), strict=True)
        return {next(iter(self.directions())): head.f1_of(pairs)}

    def mistakes(self, data: Evaluation, predict: Predict) -> list[Json]:
        """Those that the model is most confident of, one at most from a sentence."""
        # Read first, since nothing runs eagerly while Estimator is in the middle of predicting.
        size = self.schema.evaluation_batch_size(1)
        batches = self.schema.order().evaluation_batches(data.shards, size)
        stored = [(batch[TOKENS].numpy(), batch[TAGS].numpy()) for batch in batches]

        def worst_of_each() -> Iterator[Json]:
            column, formatted = self.schema.layout.inputs[0].name, self.formatter()
            predicted = predict(["tags", "confidences"])
            for (tokens, tags), outputs in zip(stored, predicted, strict=True):
                rows = formatted(outputs, {column: list(map(unpacked, tokens))})
                for said, true in zip(rows, tags, strict=True):
                    yield from _likeliest(1, self._mistakes(said, unpacked(true)))

        return _likeliest(_MOST_MISTAKES, worst_of_each())

    def _mistakes(self, said: Json, true: Sequence[str]) -> Iterator[Json]:
        """A span that was found and is wrong, or that was wanted where nothing was found."""
        tokens, confidences = said["tokens"], said["confidences"]
        found, wanted = self._tag_set.spans(said["tags"]), self._tag_set.spans(true)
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

    def tables(self, metrics: Json) -> str:
        return terminal.per_class_tables(metrics, "type" if "f1" in metrics else "tag")

    def report_sections(self, best: Json, mistakes: list[Json] | None) -> list[Markup | None]:
        nouns = ("Spans", "type", "spans") if "f1" in best else ("Tags", "tag", "tokens")
        return [scores.classes(best, *nouns), scores.mistakes(mistakes)]


def tags_by_row(
    outputs: Arrays, columns: Columns, *, column: str, standard: Mapping[str, str]
) -> list[Json]:
    """`standard` has each tag as it would be written like B-PER, if the tags mark spans."""
    predictions = []
    for row, tokens in enumerate(columns[column]):
        tags, confidences = (
            to_json(name, outputs[name][row, : len(tokens)]) for name in ("tags", "confidences")
        )
        found = [
            {
                **span._asdict(),
                **passage(tokens, span.start, span.end),
                "confidence": confidences[span.start],
            }
            for span in spans([standard[tag] for tag in tags] if standard else [])
        ]
        predictions.append(
            {"tokens": tokens, "tags": tags, "confidences": confidences, "spans": found}
        )
    return predictions


def _likeliest(count: int, mistakes: Iterable[Json]) -> list[Json]:
    return heapq.nlargest(count, mistakes, key=lambda mistake: mistake["probability"])


def _overlapping(span: Span, others: Iterable[Span]) -> list[Span]:
    return [other for other in others if other.start < span.end and span.start < other.end]


def _described(found: Sequence[Span], marked: Span, tokens: Sequence[str]) -> str:
    """A span's type, with its words unless they are the marked ones."""
    described = [
        (kind or _UNTYPED)
        + ("" if (start, end) == marked[1:] else f" [{' '.join(tokens[start:end])}]")
        for kind, start, end in found
    ]
    return ", ".join(described) or "no span"
