"""A text for each example. BLEU and chrF are sacreBLEU's, with its defaults, as fractions."""

import collections
import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.clients.settings import Step, step
from input_fns.features.feature import as_cells
from input_fns.prepare import Evaluation
from zoo.display import scores
from zoo.display.markup import Markup
from zoo.heads import head
from zoo.heads.baselines import Comparison, Scores
from zoo.heads.head import Direction, Head, Hidden, Json, Loss, Metric, Predict, Signature
from zoo.hparams import HParams
from zoo.layers.packing import sequence_of_rows

_SHORT_BYTES = 40  # longer texts are seldom written exactly
_SAMPLED_TEXTS = 1000

# Decodes the batch: its texts [B], and their log probabilities [B].
Write = Callable[[], tuple[tf.Tensor, tf.Tensor]]


@dataclasses.dataclass(frozen=True, eq=False)
class HiddenText(Hidden):
    """Its values are [N]: the log probability of each token of the true texts."""

    length: tf.Tensor  # [B]
    write: Write

    @classmethod
    def to_write(cls, write: Write) -> "HiddenText":
        return cls(tf.zeros([0]), tf.zeros([0], tf.int32), write)


class Writer(Head, name="text"):
    def loss(self, hidden: HiddenText, labels: tf.Tensor, hparams: HParams, training: bool) -> Loss:
        """For a token."""
        weights = hidden.example_weights
        weights = tf.ones(tf.shape(hidden.length)) if weights is None else weights
        mean = head.weighted_mean(
            -hidden.values, tf.gather(weights, sequence_of_rows(hidden.length))
        )
        if training:
            return Loss(*mean)
        pairs = tf.compat.v1.Variable(
            lambda: tf.zeros([0, 2], tf.string),
            trainable=False,
            collections=[tf.compat.v1.GraphKeys.LOCAL_VARIABLES],
            name="texts",
            shape=[None, 2],
        )
        added = pairs.assign(tf.concat([pairs, tf.stack([hidden.write()[0], labels], axis=1)], 0))
        return Loss(*mean, {"texts": (tf.convert_to_tensor(pairs), added.op)})

    def signatures(self, hidden: HiddenText, hparams: HParams) -> dict[str, Signature]:
        text, log_probability = hidden.write()
        outputs = {"text": text, "confidence": tf.exp(log_probability)}
        return {head.DEFAULT_SIGNATURE: Signature(outputs)}

    def directions(self) -> dict[str, Direction]:
        scored: dict[str, Direction] = dict.fromkeys(("exact_match", "bleu", "chrf"), "max")
        return scored | {"perplexity": "min", "loss": "min"}

    def default_metric(self, hparams: HParams) -> str:
        return "exact_match" if self.schema.target.fitted.mean_bytes < _SHORT_BYTES else "chrf"

    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> Json:
        said, true = ([one.decode() for one in side] for side in results["texts"].T)
        figures = _scores(said, true) | {"perplexity": math.exp(min(results["loss"], 700))}
        return super().summarise({**results, **figures}, data)

    def baselines(self, data: Comparison, hparams: HParams) -> Scores:
        """Every example gets the commonest of the first training texts."""
        first = next(iter(data.training.batches()))
        counts = collections.Counter(as_cells(self.schema.target.encode(first))[:_SAMPLED_TEXTS])
        batches = map(self.schema.target.encode, data.validation.batches())
        true = [text for batch in batches for text in as_cells(batch)]
        found = _scores([counts.most_common(1)[0][0]] * len(true), true)
        return {"constant": {name: found[name] for name in ("chrf", "exact_match")}}

    def formatter(self) -> Step:
        return step(head.outputs_by_row, names=("text", "confidence"))

    def metrics_of(self, predictions: Sequence[Json], labels: Sequence[Any]) -> dict[str, Metric]:
        from sacrebleu import BLEU

        pairs = list(zip((one["text"] for one in predictions), labels, strict=True))
        each = (BLEU(effective_order=True).sentence_score(said, [true]) for said, true in pairs)
        counts = np.array([[*one.counts, *one.totals, one.sys_len, one.ref_len] for one in each])

        def bleu(weights: np.ndarray) -> float:
            sums = np.rint(weights @ counts).astype(int).tolist()
            found = BLEU.compute_bleu(sums[:4], sums[4:8], sums[8], sums[9], "exp")
            return float(found.score / 100)

        return {"exact_match": head.ratio_of([_match(*pair) for pair in pairs]), "bleu": bleu}

    def mistakes(self, data: Evaluation, predict: Predict) -> list[Json]:
        # Read first, since nothing runs eagerly while Estimator is in the middle of predicting.
        size = self.schema.evaluation_batch_size(1)
        batches = self.schema.order().evaluation_batches(data.shards, size)
        stored = head.joined({k: v.numpy() for k, v in batch.items()} for batch in batches)
        true, said = self.schema.target.encode(stored), head.joined(predict(["text", "confidence"]))
        pairs = [(a.decode(), b.decode()) for a, b in zip(said["text"], true, strict=True)]
        wrong = [at for at in np.argsort(-said["confidence"]) if not _match(*pairs[at])]
        return [
            {
                "predicted": pairs[at][0],
                "label": pairs[at][1],
                "probability": float(said["confidence"][at]),
                **self.schema.show({name: values[at] for name, values in stored.items()}),
            }
            for at in wrong[: head.MOST_MISTAKES]
        ]

    def report_sections(self, best: Json, mistakes: list[Json] | None) -> list[Markup | None]:
        return [scores.mistakes(mistakes)]


def _match(said: str, true: str) -> bool:
    """The amount of white space between words does not count."""
    return said.split() == true.split()


def _scores(said: Sequence[str], true: Sequence[str]) -> dict[str, float]:
    from sacrebleu import BLEU, CHRF  # which no other head need wait for

    return {
        "exact_match": float(np.mean(list(map(_match, said, true)))),
        "bleu": BLEU(force=True).corpus_score(said, [true]).score / 100,
        "chrf": CHRF().corpus_score(said, [true]).score / 100,
    }
