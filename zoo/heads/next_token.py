"""The head of a language model: its loss and perplexity, and an export that scores and writes."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from input_fns.modalities.stream import EVALUATION_STREAMS, UNKNOWN_ID
from zoo.bridge.estimator import EstimatorSpec, ModeKeys, PredictOutput
from zoo.heads import generation
from zoo.heads.decoder import Decoder
from zoo.layers.carried_state import CarriedState
from zoo.layers.softmax_loss import sampled_cross_entropy, softmax_cross_entropy
from zoo.train_op.spec import make_spec


@tf.autograph.experimental.do_not_convert  # `map_fn` would take seconds to rewrite the network
def predict_next_token(
    decoder: Decoder, features: Mapping[str, tf.Tensor], mode: str, params: Mapping[str, Any]
) -> EstimatorSpec:
    """input_fns/modalities/stream.py describes the features."""
    hparams, schema = params["hparams"], params["schema"]
    if mode == ModeKeys.PREDICT:
        # Variables cannot be made inside the loops that follow.
        decoder.read(tf.zeros([1, 1], tf.int32), tf.zeros([1, decoder.state_size]))
        texts = _texts(features)
        predictions = _scores(decoder, texts)
        outputs = {"serving_default": PredictOutput(predictions)}
        if "text" in features:
            outputs["generate"] = generation.signature(decoder, features["text"], texts, schema)
        return make_spec(mode, hparams, predictions=predictions, export_outputs=outputs)

    training = mode == ModeKeys.TRAIN
    streams = hparams.batch_size if training else EVALUATION_STREAMS
    hidden = _read_on(decoder, features, streams, training)
    labels = tf.reshape(features["ids"][:, 1:], [-1])
    if not training:
        counts = tf.reshape(tf.sequence_mask(features["length"], decoder.window), [-1])
        hidden, labels = hidden[counts], labels[counts]
    samples = hparams.softmax_samples if training else 0
    if 0 < 2 * samples <= decoder.table.shape[0]:
        losses = sampled_cross_entropy(hidden, decoder.table, decoder.bias, labels, samples)
    else:
        losses = softmax_cross_entropy(hidden, decoder.table, decoder.bias, labels)
    weight = tf.cast(tf.size(losses), tf.float32)
    loss = tf.math.divide_no_nan(tf.reduce_sum(losses), weight)
    if not training:
        return make_spec(mode, hparams, loss=loss, weight=weight, metrics=_metrics(losses, labels))
    if "examples" in schema:
        hparams = hparams.for_examples(schema["examples"])
    return make_spec(mode, hparams, loss=loss, weight=weight)


def _read_on(
    decoder: Decoder, features: Mapping[str, tf.Tensor], streams: int, training: bool
) -> tf.Tensor:
    """Reads each stream's window from the state that its last one left."""
    ids = features["ids"][:, :-1]
    if not decoder.state_size:
        return decoder.read(ids, tf.zeros([tf.shape(ids)[0], 0]))[0]
    carried = CarriedState(max(streams, ids.shape[0] or 0), decoder.state_size, training)
    hidden, state = decoder.read(ids, carried.read(features["stream"], features["continues"]))
    with tf.control_dependencies([carried.write(features["stream"], state)]):
        return tf.identity(hidden)


def _metrics(losses: tf.Tensor, labels: tf.Tensor) -> dict[str, Any]:
    totals = tf.compat.v1.Variable(
        lambda: tf.zeros([3], tf.float64),
        trainable=False,
        collections=[tf.compat.v1.GraphKeys.LOCAL_VARIABLES],
        name="totals",
    )
    each = (losses, tf.ones_like(labels), tf.equal(labels, UNKNOWN_ID))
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


def _scores(decoder: Decoder, texts: tf.RaggedTensor) -> dict[str, tf.Tensor]:
    """A text at a time, so none is padded to a longer one's length, nor rounded differently."""

    def loss_of(row: tf.Tensor) -> tf.Tensor:
        return decoder.follow(texts[row], scored=True)[0]

    rows = tf.range(tf.shape(texts.row_lengths())[0])
    losses = tf.map_fn(loss_of, rows, fn_output_signature=tf.float64, parallel_iterations=4)
    tokens = tf.cast(texts.row_lengths(), tf.int32)
    unknown = texts.with_values(tf.cast(tf.equal(texts.values, UNKNOWN_ID), tf.int32))
    return {
        "perplexity": tf.cast(
            tf.exp(losses / tf.cast(tf.maximum(tokens, 1), tf.float64)), tf.float32
        ),
        "log_probability": tf.cast(-losses, tf.float32),
        "tokens": tokens,
        "unknown_tokens": tf.reduce_sum(unknown, axis=1),
    }
