"""Fills in hidden pieces. M counts their places, over the whole batch."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from input_fns.clients.cells import Columns
from input_fns.clients.settings import Step, step
from input_fns.features.feature import Arrays
from input_fns.features.wordpiece import WordPieces
from input_fns.prepare import Evaluation
from input_fns.store.shards import Tensors
from input_fns.tokenizers import vocabulary
from input_fns.tokenizers.pieces import BERT_PIECES, VOCABULARY
from input_fns.tokenizers.wordpiece.tokenizer import CONTINUES
from zoo.base.errors import ZooError
from zoo.display.json_values import to_json
from zoo.heads.baselines import Comparison, Scores
from zoo.heads.head import DEFAULT_SIGNATURE, Direction, Head, Hidden, Json, Loss, Signature
from zoo.hparams import HParams
from zoo.layers import portability
from zoo.layers.masking import Places
from zoo.layers.softmax_loss import softmax_cross_entropy

_CHOICES = 5


@dataclasses.dataclass(frozen=True, eq=False)
class HiddenPieces(Hidden):
    """Its values are [M, hidden], which `table` and `bias` turn into logits."""

    places: Places
    ids: tf.Tensor  # [B, T], before any was hidden
    table: tf.Variable
    bias: tf.Variable


class MaskedLanguageModel(Head, name="masked_pieces"):
    unit = "texts"

    def loss(self, hidden: HiddenPieces, labels: Any, hparams: HParams, training: bool) -> Loss:
        true, weights = hidden.places.take(hidden.ids), hidden.places.weights()
        losses = softmax_cross_entropy(hidden.values, hidden.table, hidden.bias, true)
        weight = tf.reduce_sum(weights)
        mean = tf.math.divide_no_nan(tf.reduce_sum(losses * weights), weight)
        if training:
            return Loss(mean, weight)
        overall, update = tf.compat.v1.metrics.mean(losses, weights)
        metrics = {"hidden_per_batch": tf.compat.v1.metrics.mean(weight)}
        return Loss(mean, weight, metrics | {"perplexity": (tf.exp(overall), update)})

    def signatures(self, hidden: HiddenPieces, hparams: HParams) -> dict[str, Signature]:
        """The likeliest pieces for each [MASK], padded to the most that a text has."""
        logits = tf.matmul(hidden.values, hidden.table, transpose_b=True)
        best = tf.math.top_k(tf.nn.softmax(tf.nn.bias_add(logits, hidden.bias)), _CHOICES)
        probabilities, ids = map(hidden.places.packing.unpack, best)
        present = hidden.places.packing.present
        ids = tf.where(tf.expand_dims(present, 2), ids, -1)
        outputs = {
            "pieces": self._spelt(ids),
            "probabilities": probabilities,  # [B, masks, choices], as `pieces`
            "length": tf.math.count_nonzero(present, axis=1),
        }
        return {DEFAULT_SIGNATURE: Signature(outputs)}

    def _spelt(self, ids: tf.Tensor) -> tf.Tensor:
        """-1 gives a blank."""
        path = self.schema.feature(WordPieces).path(VOCABULARY)
        if portability.is_required():
            return tf.gather([b"", *vocabulary.read(path)], ids + 1)
        return vocabulary.reverse_table(path).lookup(tf.cast(ids, tf.int64))

    def directions(self) -> dict[str, Direction]:
        return {"perplexity": "min", "loss": "min"}

    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> Json:
        results = dict(results)
        if not results.pop("hidden_per_batch"):
            raise ZooError(
                "the evaluation text has no word that this model's vocabulary can spell, so there "
                "is nothing to score; check that it is the right file, in the model's language"
            )
        return super().summarise(results, data)

    def baselines(self, data: Comparison, hparams: HParams) -> Scores:
        def pieces(features: Tensors) -> tf.Tensor:
            """Without [CLS] and [SEP], which are never hidden."""
            return tf.RaggedTensor.from_tensor(
                features["ids"][:, 1:], features["length"] - 2
            ).values

        return data.unigram_perplexity(pieces)

    def formatter(self) -> Step:
        return step(gaps_by_row, column=self.schema.layout.inputs[0].name)


def gaps_by_row(outputs: Arrays, columns: Columns, *, column: str) -> list[Json]:
    pieces, probabilities = (to_json(name, outputs[name]) for name in ("pieces", "probabilities"))
    predictions = []
    for row, (text, count) in enumerate(zip(columns[column], outputs["length"], strict=True)):
        masks = [
            dict(zip(pieces[row][n], probabilities[row][n], strict=True)) for n in range(count)
        ]
        best = [choices[0] for choices in pieces[row][:count]]
        predictions.append({"text": _filled(text, best), "masks": masks})
    return predictions


def _filled(text: str, pieces: list[str]) -> str:
    """A [MASK] past the encoder's window has no piece, and stays."""
    filled, *rests = text.split(BERT_PIECES["mask"], len(pieces))
    for piece, rest_of_text in zip(pieces, rests, strict=True):
        if piece.startswith(CONTINUES):
            filled, piece = filled.rstrip(), piece.removeprefix(CONTINUES)
        filled += piece + rest_of_text
    return filled
