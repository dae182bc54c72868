"""A dependency tree for each sentence, scored as in the CoNLL 2018 shared task."""

import collections
import contextlib
import dataclasses
import heapq
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.clients.cells import Columns
from input_fns.clients.settings import Step, step
from input_fns.features.feature import Arrays
from input_fns.features.token_columns import TOKENS, lengths, unpacked
from input_fns.prepare import Evaluation
from input_fns.sources.source import Rows
from input_fns.sources.tagged import conllu
from input_fns.sources.tagged.trees import MOST_WORDS, universal
from input_fns.store.shards import Tensors
from input_fns.targets.tree import Trees
from zoo.bridge.estimator import ModeKeys
from zoo.display import scores, terminal
from zoo.display.json_values import to_json
from zoo.display.markup import Markup
from zoo.heads import head
from zoo.heads.baselines import Comparison, Scores
from zoo.heads.class_metrics import UNSEEN, per_class_names, per_class_scores
from zoo.heads.head import Direction, Head, Json, Loss, Metric, Predict, Signature
from zoo.heads.tags import HiddenTokens
from zoo.hparams import HParams
from zoo.layers import portability
from zoo.layers.packing import Packing
from zoo.layers.spanning_tree import FORBIDDEN, best_tree

_MOST_ARCS = 1 << 26  # in one request
_CONTEXT_WORDS = 12


@dataclasses.dataclass(frozen=True, eq=False)
class HiddenTree(HiddenTokens):
    """Its values are for the tags."""

    arcs: tf.Tensor  # [B, T, 1 + T]: logits of each word's head, of which the first is the root
    relations: Callable[[tf.Tensor], tf.Tensor]  # from heads [B, T] to logits [N, relations]


def within_limits(packing: Packing, mode: str) -> contextlib.AbstractContextManager[Any]:
    """For the ops that score the arcs. A server's request has passed no reader."""
    if mode != ModeKeys.PREDICT or portability.is_required():
        return contextlib.nullcontext()
    batch, steps = (tf.cast(size, tf.int64) for size in (packing.batch, packing.steps))
    message = f"send at most {MOST_WORDS:,} tokens in a sentence, and fewer long ones at a time"
    fits = (steps <= MOST_WORDS) & (batch * steps * steps <= _MOST_ARCS)
    return tf.control_dependencies([tf.raw_ops.Assert(condition=fits, data=[message])])


class Parser(Head, name="tree"):
    unit, file_suffix = "sentences", ".conllu"

    @property
    def _target(self) -> Trees:
        assert isinstance(self.schema.target, Trees)
        return self.schema.target

    def _logits(self, hidden: HiddenTree) -> tuple[tf.Tensor, tf.Tensor | None]:
        """Log probabilities of the heads [B, T, 1 + T], and logits of any tags [N, tags]."""
        nodes = tf.range(hidden.packing.steps + 1)
        is_present = nodes <= hidden.length[:, tf.newaxis, tf.newaxis]
        is_possible = is_present & tf.not_equal(nodes, nodes[1:, tf.newaxis])
        arcs = tf.nn.log_softmax(tf.where(is_possible, hidden.arcs, FORBIDDEN))
        return arcs, self.logits(hidden, len(self._target.tags)) if self._target.tags else None

    def _decoded(self, hidden: HiddenTree, arcs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Heads [B, T], and the probabilities of their relations [N, relations]."""
        heads, fitted = best_tree(arcs, hidden.length), self._target.fitted
        ids = np.arange(len(self._target.labels))
        seen = [np.isin(ids, side or ids) for side in (fitted.of_root, fitted.of_words)]
        is_root = tf.equal(hidden.packing.pack(heads), 0)[:, tf.newaxis]
        is_allowed = (is_root & seen[0]) | (~is_root & seen[1])
        return heads, tf.nn.softmax(tf.where(is_allowed, hidden.relations(heads), FORBIDDEN))

    def loss(self, hidden: HiddenTree, labels: Tensors, hparams: HParams, training: bool) -> Loss:
        """For a word, the sum of the cross-entropies of its head, its relation and its tag."""
        (arcs, tags), pack = self._logits(hidden), hidden.packing.pack
        true = {name: pack(values) for name, values in labels.items()}
        relations = tf.nn.log_softmax(hidden.relations(labels["heads"]))
        parts = {"heads": pack(arcs), "relations": relations}
        parts |= {} if tags is None else {"tags": tf.nn.log_softmax(tags)}
        total = -sum(
            tf.reduce_sum(tf.one_hot(true[name], tf.shape(one)[1]) * one)
            for name, one in parts.items()
        )
        words = tf.cast(tf.reduce_sum(hidden.length), tf.float32)
        metrics = None if training else self._metrics(hidden, arcs, tags, true)
        return Loss(tf.math.divide_no_nan(total, words), words, metrics)

    def _metrics(
        self, hidden: HiddenTree, arcs: tf.Tensor, tags: tf.Tensor | None, true: Tensors
    ) -> dict[str, Any]:
        """Punctuation counts, and the subtypes of relations do not."""
        heads, relations = self._decoded(hidden, arcs)
        kinds = self._target.universals
        universals = [kinds.index(universal(label)) for label in self._target.labels]
        said = tf.gather(universals, tf.argmax(relations, 1))
        is_attached = tf.equal(hidden.packing.pack(heads), true["heads"])
        is_right = is_attached & tf.equal(said, true["universal"])
        metrics = {"uas": _fraction(is_attached), "las": _fraction(is_right)}
        if tags is not None:
            is_tagged = tf.equal(tf.argmax(tags, 1, tf.int32), true["tags"])
            metrics["tag_accuracy"] = _fraction(is_tagged)
        size = len(kinds) + 1  # the last is for those never seen
        columns = (tf.boolean_mask(said, is_right), said, true["universal"] % size)
        counts = [tf.math.bincount(one, minlength=size, dtype=tf.float64) for one in columns]
        total = head.running_total("relations", [size, 3])
        update = total.assign_add(tf.stack(counts, axis=1)).op
        return metrics | {"class_counts": (tf.convert_to_tensor(total), update)}

    def signatures(self, hidden: HiddenTree, hparams: HParams) -> dict[str, Signature]:
        (arcs, tags), packing = self._logits(hidden), hidden.packing
        heads, relations = self._decoded(hidden, arcs)

        def spelt(scores: tf.Tensor, names: Sequence[str]) -> tf.Tensor:
            return tf.gather(["", *names], packing.unpack(tf.argmax(scores, 1, tf.int32) + 1))

        of_heads = tf.exp(tf.gather(arcs, heads, batch_dims=2))
        outputs = {
            "heads": heads,
            "relations": spelt(relations, self._target.labels),
            "confidences": of_heads * packing.unpack(tf.reduce_max(relations, 1)),
        }
        outputs |= {} if tags is None else {"tags": spelt(tags, self._target.tags)}
        return {head.DEFAULT_SIGNATURE: Signature(outputs)}

    def directions(self) -> dict[str, Direction]:
        names = ("las", "uas", "tag_accuracy")[: 3 if self._target.tags else 2]
        return {**dict.fromkeys(names, "max"), "loss": "min"}

    def metrics_per_class(self) -> list[str]:
        return per_class_names(self._target.universals)

    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> Json:
        counts = results["class_counts"].astype(int)
        figures = super().summarise(results, data) | {"tokens": int(counts[:, 2].sum())}
        order = ("step", "examples", "tokens", "loss", *self.directions())
        by_name = dict(zip([*self._target.universals, UNSEEN], counts.tolist(), strict=True))
        return {name: figures[name] for name in order} | {"per_class": per_class_scores(by_name)}

    def baselines(self, data: Comparison, hparams: HParams) -> Scores:
        """Every word hangs on the next, with the commonest relation, and the last on the root."""
        counts, found = collections.Counter[str](), []
        for relation, count in self.schema.layout.targets[0].counts.items():
            counts[universal(relation)] += count
        commonest = self._target.universals.index(counts.most_common(1)[0][0])
        for batch in data.validation.batches():
            labels, length = self._target.encode(batch), lengths(batch).numpy()[:, np.newaxis]
            words = np.arange(1, labels["heads"].shape[1] + 1)
            is_attached = labels["heads"].numpy() == np.where(words < length, words + 1, 0)
            is_right = is_attached & (labels["universal"].numpy() == commonest)
            found.append(np.stack([is_right, is_attached], axis=2)[words <= length])
        return {"constant": dict(zip(("las", "uas"), np.concatenate(found).mean(0), strict=True))}

    def formatter(self) -> Step:
        return step(trees_by_row, column=self.schema.layout.inputs[0].name)

    def in_own_format(self, predictions: Sequence[Json], rows: Rows) -> list[str]:
        sentences, ids = (
            rows.inputs[self.schema.layout.inputs[0].name],
            rows.ids or [""] * len(rows),
        )
        return list(map(conllu.written, sentences, predictions, ids))

    def metrics_of(self, predictions: Sequence[Json], labels: Sequence[Any]) -> dict[str, Metric]:
        def arcs(tree: Json, is_labelled: bool) -> set[Any]:
            kinds = (is_labelled and universal(kind) for kind in tree["relations"])
            return set(enumerate(zip(tree["heads"], kinds, strict=True)))

        def score(is_labelled: bool) -> Metric:
            pairs = zip(predictions, labels, strict=True)
            return head.f1_of((arcs(a, is_labelled), arcs(b, is_labelled)) for a, b in pairs)

        return {"las": score(True), "uas": score(False)}

    def mistakes(self, data: Evaluation, predict: Predict) -> list[Json]:
        """Those that the model is most confident of, one at most from a sentence."""
        # Read first, since nothing runs eagerly while Estimator is in the middle of predicting.
        size = self.schema.evaluation_batch_size(1)
        stored = [
            (batch[TOKENS].numpy(), {k: v.numpy() for k, v in self._target.encode(batch).items()})
            for batch in self.schema.order().evaluation_batches(data.shards, size)
        ]

        def worst_of_each() -> Iterator[Json]:
            predicted = predict(["heads", "relations", "confidences"])
            for (tokens, true), outputs in zip(stored, predicted, strict=True):
                rows = trees_by_row(outputs, {TOKENS: list(map(unpacked, tokens))}, column=TOKENS)
                for said, *wanted in zip(rows, true["heads"], true["universal"], strict=True):
                    yield from heapq.nlargest(1, self._mistakes(said, *wanted), _probability)

        return heapq.nlargest(head.MOST_MISTAKES, worst_of_each(), _probability)

    def _mistakes(self, said: Json, heads: np.ndarray, kinds: np.ndarray) -> Iterator[Json]:
        tokens, names = said["tokens"], [*self._target.universals, UNSEEN]

        def described(relation: str, head: int) -> str:
            return f"{relation} of {tokens[head - 1]} (word {head})" if head else relation

        for at, token in enumerate(tokens):
            wanted = described(names[kinds[at]], heads[at])
            found = described(universal(said["relations"][at]), said["heads"][at])
            if found != wanted:
                before, after = tokens[:at][-_CONTEXT_WORDS:], tokens[at + 1 :][:_CONTEXT_WORDS]
                yield {
                    "label": wanted,
                    "predicted": found,
                    "probability": said["confidences"][at],
                    "passage": [" ".join(before), token, " ".join(after)],
                }

    def tables(self, metrics: Json) -> str:
        return terminal.per_class_tables(metrics, "relation")

    def report_sections(self, best: Json, mistakes: list[Json] | None) -> list[Markup | None]:
        return [scores.classes(best, "Relations", "relation", "words"), scores.mistakes(mistakes)]


def trees_by_row(outputs: Arrays, columns: Columns, *, column: str) -> list[Json]:
    names = [name for name in ("heads", "relations", "tags", "confidences") if name in outputs]
    return [
        {"tokens": tokens, **{n: to_json(n, outputs[n][row, : len(tokens)]) for n in names}}
        for row, tokens in enumerate(columns[column])
    ]


def _fraction(holds: tf.Tensor) -> Any:
    counts = [tf.math.count_nonzero(one, dtype=tf.float64) for one in (holds, holds | ~holds)]
    total = head.running_total("words", [2])
    return tf.math.divide_no_nan(total[0], total[1]), total.assign_add(tf.stack(counts)).op


def _probability(mistake: Json) -> float:
    return float(mistake["probability"])
