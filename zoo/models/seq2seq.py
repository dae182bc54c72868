"""A text in, a text out: a pointer-generator network with coverage (See et al., 2017), or T5."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

import tensorflow as tf

from input_fns.features.source_pieces import SourcePieces
from input_fns.features.source_tokens import END_ID, UNKNOWN_ID, SourceTokens
from input_fns.schema import DataSpec, Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import Tensors
from input_fns.targets.text import WrittenText
from zoo.backbones.backbone import Backbone, TuningHParams
from zoo.backbones.t5 import T5, T5Network
from zoo.base.errors import ZooError
from zoo.bridge.estimator import ModeKeys
from zoo.heads.model_fn import with_head
from zoo.heads.text import HiddenText
from zoo.hparams import Decay, Optimizer
from zoo.hparams.space import Range, Space, multiples, of_the_update
from zoo.hparams.validation import BelowOne, NotNegative, Size
from zoo.layers import pointer_generator
from zoo.layers.beam_search import beam_search, for_each_beam
from zoo.layers.dense import dense
from zoo.layers.dropout import drop_ids, dropout
from zoo.layers.lstm import bidirectional_lstm
from zoo.layers.packing import Packing
from zoo.layers.pointer_generator import DecoderState, PointerGenerator
from zoo.layers.variables import normal, variable
from zoo.models import Model

_TINY = 1e-12
_FINE_TUNING = {
    "batch_size": 16,
    "dropout": 0.1,
    "weight_decay": 0.01,
    "ema_decay": 0.0,
    "default_epochs": 3.0,
    "min_steps": 200,
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Seq2SeqHParams(TuningHParams):
    beam_width: Size = 4
    max_length: Size = 256  # in tokens, of the source and of the text to write

    # Of the pointer-generator:
    level: Literal["auto", "word", "char"] = "auto"
    vocab_size: Size = 10_000
    min_count: Size = 2  # the examples that a token must be in
    embedding_size: Size = 128
    units: tuple[Size, ...] = (96,)  # of each layer of the encoder, in each direction
    decoder_units: Size = 192
    attention_size: Size = 96
    coverage_weight: NotNegative = 0.1
    word_dropout: BelowOne = 0.15  # the fraction of source tokens that pass for unknown

    batch_size: int = 32
    optimizer: Optimizer = "adamw"
    learning_rate: float = 5e-3
    lr_decay: Decay = "linear"
    warmup_fraction: float | None = 0.05
    clip_threshold: float = 1.0
    ema_decay: float = 0.995
    dropout: float = 0.3
    default_epochs: float = 20.0
    min_steps: int = 2400

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in filter(vars(self).get, ("class_weights", "label_smoothing")):
            raise ZooError(f"a model that writes text has no {name}")
        if self.is_frozen:
            raise ZooError("tune_blocks=0 would leave nothing to learn; raise it")

    def defaults_with(self, backbone: Backbone | None) -> Mapping[str, Any]:
        return {**_FINE_TUNING, "learning_rate": backbone.learning_rate(self)} if backbone else {}


def defaults_for(layout: Layout, hparams: Seq2SeqHParams) -> Mapping[str, Any]:
    """Little data needs much regularisation."""
    decay = float(f"{0.2 * min(1, 2000 / layout.rows):.2g}")
    return {"dropout": 0.5 if layout.rows < 3000 else 0.3, "weight_decay": decay}


def pointing(
    features: Tensors, text: SourceTokens, hparams: Seq2SeqHParams, mode: str
) -> HiddenText:
    training, length, firsts = mode == ModeKeys.TRAIN, features["length"], features["firsts"]
    size, packing = text.fitted.vocab_size, Packing.of(firsts, length)
    words = variable("embedding/table", [size, hparams.embedding_size], normal(0.3))
    columns = variable("columns/table", [len(text.columns), hparams.embedding_size], normal(0.3))

    # Some tokens pass for unknown throughout an example, so that it learns to copy any.
    may_hide = ~features["is_tag"] & tf.not_equal(features["ids"], END_ID)
    rate = hparams.word_dropout * tf.cast(may_hide, tf.float32)
    ids = drop_ids(features["ids"], UNKNOWN_ID, rate, training, "source")
    ids = tf.gather(ids, firsts, batch_dims=1)
    x = tf.gather(words, packing.pack(ids)) + tf.gather(columns, packing.pack(features["columns"]))
    # A tag stays apart from all else, so that a new combination of tags still makes sense.
    is_tag = packing.pack(features["is_tag"])[:, tf.newaxis]
    tags, x = x, tf.where(is_tag, 0.0, x)
    for number, units in enumerate(hparams.units, start=1):
        x = dropout(x, hparams.dropout, training, f"lstm{number}")
        x = bidirectional_lstm(x, length, units, f"lstm{number}")
    if text.fitted.tag_columns:
        x = tf.where(is_tag, tf.tanh(dense(tags, x.shape[1], "tags")), x)
    x = dropout(x, hparams.dropout, training, "encoder")  # [N source tokens, width]
    sizes = (hparams.embedding_size, x.shape[1], hparams.decoder_units, hparams.attention_size)
    decoder = PointerGenerator(*sizes, size)
    memory, start = decoder.read(packing.unpack(x), packing.present)

    def write() -> tuple[tf.Tensor, tf.Tensor]:
        copy_ids = tf.where(tf.equal(ids, UNKNOWN_ID), size + firsts, ids)
        beam_memory, beam_ids = for_each_beam((memory, copy_ids), hparams.beam_width)

        def step(last: tf.Tensor, state: DecoderState) -> tuple[tf.Tensor, DecoderState]:
            embedded = tf.gather(words, tf.where(last < size, last, UNKNOWN_ID))
            state = decoder.advance(state, decoder.project(embedded), beam_memory)
            written, copied = decoder.choices(decoder.mix(state), state, embedded)
            written *= tf.one_hot(UNKNOWN_ID, size, 0.0, 1.0)
            return tf.math.log(pointer_generator.merged(written, copied, beam_ids) + _TINY), state

        limit = tf.minimum(text.fitted.longest_target + length, hparams.max_length)
        found = beam_search(step, start, limit, width=hparams.beam_width, first=END_ID, end=END_ID)
        return text.spelt(found.ids, features["tokens"]), found.log_probability

    if mode == ModeKeys.PREDICT:
        return HiddenText.to_write(write)
    places, steps = features["target_places"], Packing.of(features["targets"], features["steps"])
    in_source = tf.gather(ids, tf.maximum(places, 0), batch_dims=1)
    targets = tf.where(places >= 0, in_source, features["targets"])  # [B, T]
    previous = tf.pad(targets[:, :-1], [[0, 0], [1, 0]], constant_values=END_ID)
    embedded = dropout(tf.gather(words, previous), hparams.dropout, training, "decoder")
    states = tf.scan(
        lambda state, projected: decoder.advance(state, projected, memory),
        tf.transpose(decoder.project(embedded), [1, 0, 2]),
        start,
        parallel_iterations=1,
    )
    states = DecoderState(*(steps.pack(tf.transpose(one, [1, 0, 2])) for one in states))  # [N, ...]
    mixed = dropout(decoder.mix(states), hparams.dropout, training, "mixed")
    written, copied = decoder.choices(mixed, states, steps.pack(embedded))
    may_write = steps.pack(tf.not_equal(targets, UNKNOWN_ID) | (places < 0))
    is_copy = steps.pack(tf.equal(places[:, :, tf.newaxis], firsts[:, tf.newaxis]))
    written = tf.reduce_sum(written * tf.one_hot(steps.pack(targets), size), axis=1)
    likelihood = tf.where(may_write, written, 0.0) + tf.reduce_sum(
        tf.where(is_copy, copied, 0.0), 1
    )
    repeats = tf.math.divide_no_nan(
        tf.reduce_sum(pointer_generator.coverage_loss(states)),
        tf.cast(tf.size(written), tf.float32),
    )
    penalty = hparams.coverage_weight * repeats
    return HiddenText(tf.math.log(likelihood + _TINY), features["steps"], write, penalty=penalty)


def by_t5(features: Tensors, text: SourcePieces, hparams: Seq2SeqHParams, mode: str) -> HiddenText:
    t5, known = (
        T5Network(T5.of_feature(text), hparams, mode == ModeKeys.TRAIN),
        text.fitted.wordpiece,
    )
    present = tf.sequence_mask(features["length"], tf.shape(features["ids"])[1])
    memory = t5.encode(features["ids"], present)
    # Without targets, this only makes the variables, which a loop could not.
    targets = features["ids"] if mode == ModeKeys.PREDICT else features["targets"]
    previous = tf.pad(targets[:, :-1], [[0, 0], [1, 0]], constant_values=known.pad_id)
    x, _ = t5.decode(previous, memory, present, t5.no_past(memory))
    steps = Packing.of(targets, features.get("steps"))
    logits = t5.logits(steps.pack(x))  # [N, pieces]

    def write() -> tuple[tf.Tensor, tf.Tensor]:
        beam_memory, beam_present = for_each_beam((memory, present), hparams.beam_width)

        def step(last: tf.Tensor, past: Any) -> tuple[tf.Tensor, Any]:
            x, past = t5.decode(last[:, tf.newaxis], beam_memory, beam_present, past)
            return tf.nn.log_softmax(t5.logits(x[:, 0])), past

        limit = tf.minimum(text.fitted.longest_target + 2 * features["length"], hparams.max_length)
        ends = {"first": known.pad_id, "end": known.sep_id}
        found = beam_search(step, t5.no_past(memory), limit, width=hparams.beam_width, **ends)
        return text.spelt(found.ids), found.log_probability

    if mode == ModeKeys.PREDICT:
        return HiddenText.to_write(write)
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(steps.pack(targets), logits)
    return HiddenText(-losses, features["steps"], write)


def network(features: Tensors, schema: Schema, hparams: Seq2SeqHParams, mode: str) -> HiddenText:
    if pieces := schema.find(SourcePieces):
        return by_t5(features, pieces, hparams, mode)
    return pointing(features, schema.feature(SourceTokens), hparams, mode)


def search_space(layout: Layout, hparams: Seq2SeqHParams) -> Space:
    shared = {**of_the_update(hparams), "dropout": Range(0.0, 0.5)}
    sizes = {name: multiples(vars(hparams)[name], 0.5, 1, 2) for name in ("units", "decoder_units")}
    return shared if hparams.pretrained else {**shared, **sizes, "coverage_weight": Range(0.0, 1.0)}


DATA = DataSpec((SourceTokens, SourcePieces), WrittenText)
model_fn = with_head(network, DATA)

MODEL = Model(
    summary="columns of text, and a text to write in --target_column; can start from T5",
    model_fn=model_fn,
    backbone=T5,
    hparams=Seq2SeqHParams,
    hparams_sets={
        "tiny": {"embedding_size": 16, "units": [24], "decoder_units": 48, "attention_size": 24,
                 "learning_rate": 0.03, "dropout": 0.0, "lr_decay": "constant", "ema_decay": 0.9,
                 "warmup_fraction": None, "min_steps": 300, "default_epochs": 10,
                 "weight_decay": 0, "word_dropout": 0.03, "batch_size": 64},
        "t5": {"pretrained": "google-t5/t5-small"},
    },
    defaults_for=defaults_for,
    search_space=search_space,
    data=DATA,
    default_for=("texts to write",),
    offline_data="sample:inflections",
    is_specialist=True,
    not_portable="its beam search copies and joins strings inside a loop",
)  # fmt: skip
