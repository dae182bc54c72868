"""The head of a language model: its loss and perplexity, and an export that scores and writes."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from input_fns.features.stream import EVALUATION_STREAMS, Stream
from input_fns.prepare import Evaluation
from zoo.base.errors import ZooError
from zoo.heads import generation
from zoo.heads.baselines import Comparison, Scores
from zoo.heads.generation import Decoder
from zoo.heads.head import (
    DEFAULT_SIGNATURE,
    Direction,
    Head,
    Json,
    Loss,
    Metric,
    Signature,
    ratio_of,
    running_total,
)
from zoo.heads.sampling import GENERATE
from zoo.hparams import HParams
from zoo.layers.carried_state import CarriedState
from zoo.layers.softmax_loss import sampled_cross_entropy, softmax_cross_entropy


@dataclasses.dataclass(frozen=True, kw_only=True)
class NextTokenHParams(HParams):
    softmax_samples: int = 2048  # of a vocabulary at least twice that size; 0 never samples

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.softmax_samples < 0:
            raise ZooError(f"softmax_samples must be 0 or more, not {self.softmax_samples}")
        if self.label_smoothing or self.class_weights:
            raise ZooError(
                "a language model has no classes: leave label_smoothing and class_weights unset"
            )


class LanguageModel(Head, name="next_token"):
    unit = "sequences"

    @tf.autograph.experimental.do_not_convert
    def loss(
        self, decoder: Decoder, labels: Any, hparams: NextTokenHParams, training: bool
    ) -> Loss:
        features = decoder.features
        hidden = _read_on(decoder, hparams.batch_size if training else EVALUATION_STREAMS, training)
        labels = tf.reshape(features["ids"][:, 1:], [-1])
        if not training:
            counts = tf.reshape(
                tf.sequence_mask(features["length"], tf.shape(features["ids"])[1] - 1), [-1]
            )
            hidden, labels = hidden[counts], labels[counts]
        samples = hparams.softmax_samples if training else 0
        if decoder.bias is not None and 0 < 2 * samples <= decoder.table.shape[0]:
            losses = sampled_cross_entropy(hidden, decoder.table, decoder.bias, labels, samples)
        else:
            losses = softmax_cross_entropy(hidden, decoder.table, decoder.bias, labels)
        weight = tf.cast(tf.size(losses), tf.float32)
        mean = tf.math.divide_no_nan(tf.reduce_sum(losses), weight)
        is_unknown = tf.equal(labels, self.schema.feature(Stream).unknown_id)
        return Loss(mean, weight, None if training else _metrics(losses, is_unknown))

    @tf.autograph.experimental.do_not_convert  # `map_fn` would take seconds to rewrite the network
    def signatures(self, decoder: Decoder, hparams: NextTokenHParams) -> dict[str, Signature]:
        # Variables cannot be made inside the loops that follow.
        decoder.read(tf.zeros([1, 1], tf.int32), tf.zeros([1, decoder.state_size]))
        texts, stream = _texts(decoder.features), self.schema.feature(Stream)
        signatures = {DEFAULT_SIGNATURE: Signature(_scores(decoder, texts, stream))}
        if "text" in decoder.features:
            signatures[GENERATE] = generation.signature(decoder, texts, stream)
        return signatures

    def directions(self) -> dict[str, Direction]:
        return {"perplexity": "min", "loss": "min"}

    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> Json:
        counts = {name: int(results[name]) for name in ("tokens", "unknown_tokens")}
        return super().summarise(results, data) | counts

    def metrics_of(self, predictions: Sequence[Json], labels: Sequence[Any]) -> dict[str, Metric]:
        """Each text is read on its own, unlike in an evaluation."""
        logs, tokens = ([one[key] for one in predictions] for key in ("log_probability", "tokens"))
        mean = ratio_of(logs, tokens)
        return {"perplexity": lambda weights: math.exp(-mean(weights))}

    def baselines(self, data: Comparison, hparams: HParams) -> Scores:
        return data.unigram_perplexity(lambda features: _texts(features).values)


def _read_on(decoder: Decoder, streams: int, training: bool) -> tf.Tensor:
    """Reads each stream's window from the state that its last one left."""
    features = decoder.features
    ids = features["ids"][:, :-1]
    if not decoder.state_size:
        return decoder.read(ids, tf.zeros([tf.shape(ids)[0], 0]))[0]
    carried = CarriedState(max(streams, ids.shape[0] or 0), decoder.state_size, training)
    hidden, state = decoder.read(ids, carried.read(features["stream"], features["continues"]))
    with tf.control_dependencies([carried.write(features["stream"], state)]):
        return tf.identity(hidden)


def _metrics(losses: tf.Tensor, is_unknown: tf.Tensor) -> dict[str, Any]:
    totals = running_total("totals", [3])
    each = (losses, tf.ones_like(losses), is_unknown)
    update = totals.assign_add([tf.reduce_sum(tf.cast(one, tf.float64)) for one in each]).op
    loss, tokens, unknown = tf.unstack(tf.convert_to_tensor(totals))
    values = {"perplexity": tf.exp(loss / tokens), "tokens": tokens, "unknown_tokens": unknown}
    return {name: (value, update) for name, value in values.items()}


def _texts(features: Mapping[str, tf.Tensor]) -> tf.RaggedTensor:
    """[B, (ids)]: what is to be predicted, whether the features are an export's or windows."""
    ids, length = features["ids"], features["length"]
    if ids.shape.rank == 2:
        return tf.RaggedTensor.from_tensor(ids[:, 1:], length)
    return tf.RaggedTensor.from_row_lengths(ids, length, validate=False)


def _scores(decoder: Decoder, texts: tf.RaggedTensor, stream: Stream) -> dict[str, tf.Tensor]:
    """A text at a time, so none is padded to a longer one's length, nor rounded differently."""

    def loss_of(row: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        ids = stream.with_context(texts[row])
        return decoder.follow(ids, scored=True)[0], tf.size(ids) - 1

    rows = tf.range(tf.shape(texts.row_lengths())[0])
    kinds = (tf.float64, tf.int32)
    losses, tokens = tf.map_fn(loss_of, rows, fn_output_signature=kinds, parallel_iterations=4)
    unknown = texts.with_values(tf.cast(tf.equal(texts.values, stream.unknown_id), tf.int32))
    return {
        "perplexity": tf.cast(
            tf.exp(losses / tf.cast(tf.maximum(tokens, 1), tf.float64)), tf.float32
        ),
        "log_probability": tf.cast(-losses, tf.float32),
        "tokens": tokens,
        "unknown_tokens": tf.reduce_sum(unknown, axis=1),
    }
