"""A language model: an LSTM (Zaremba et al., 2014) or a causal Transformer (Radford et al., 2019).

With the hparam pretrained it is a GPT-2.

B: streams    T: steps of a window    E: embedding size    H: hidden size
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

import tensorflow as tf

from hooks import signals
from input_fns.features.piece_stream import PieceStream
from input_fns.features.stream import Stream
from input_fns.schema import DataSpec, Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import Tensors
from input_fns.targets.next_token import NextToken
from zoo.backbones.backbone import Backbone, TuningHParams
from zoo.backbones.gpt2 import Gpt2
from zoo.base.errors import ZooError
from zoo.bridge.estimator import ModeKeys
from zoo.heads.generation import CachingDecoder, Decoder
from zoo.heads.model_fn import with_head
from zoo.heads.next_token import NextTokenHParams
from zoo.heads.sampling import GENERATE
from zoo.hparams import Decay, Optimizer
from zoo.hparams.space import Range, Space, around, of_the_update
from zoo.hparams.validation import Size
from zoo.layers.dense import dense
from zoo.layers.dropout import dropout
from zoo.layers.lstm import Lstm
from zoo.layers.packing import Packing
from zoo.layers.transformer import Transformer
from zoo.layers.variables import compute_dtype, normal, variable
from zoo.models import Model

_Result = tuple[tf.Tensor, tf.Tensor]  # hidden [B * T, H], and the state after it
_FINE_TUNING = {
    "batch_size": 8,
    "warmup_steps": None,
    "warmup_fraction": 0.1,
    "weight_decay": 0.01,
    "dropout": 0.1,
    "default_epochs": 1.0,
    "min_steps": 30,
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class LmHParams(NextTokenHParams, TuningHParams):
    architecture: Literal["lstm", "transformer"] = "lstm"
    layers: Size = 2
    hidden_size: Size = 200
    heads: Size = 4
    embedding_size: Size | None = None  # None: hidden_size
    tie_embeddings: bool = True  # Press and Wolf, 2017

    level: Literal["word", "char"] = "word"
    max_length: Size = 35  # the window
    vocab_size: Size = 30_000
    min_count: Size = 2  # so that training meets unknown tokens too
    lowercase: bool = False

    batch_size: int = 32
    optimizer: Optimizer = "adamw"
    learning_rate: float = 4e-3
    lr_decay: Decay = "linear"
    warmup_steps: int | None = 100
    weight_decay: float | None = 0.05
    clip_threshold: float = 1.0
    dropout: float = 0.25

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.architecture == "transformer" and self.hidden_size % self.heads:
            raise ZooError(f"heads={self.heads} must divide hidden_size={self.hidden_size}")
        if self.is_frozen:
            raise ZooError("with tune_blocks=0 a language model has nothing to learn; raise it")

    def defaults_with(self, backbone: Backbone | None) -> Mapping[str, Any]:
        if not isinstance(backbone, Gpt2):
            return {}
        window, rate = min(128, backbone.positions), 2 * backbone.learning_rate(self)
        return _FINE_TUNING | {"max_length": window, "learning_rate": rate}


def lstm(x: tf.Tensor, state: tf.Tensor, hparams: LmHParams, training: bool) -> _Result:
    """Of [B, T, E]. The state is each layer's cell and output, side by side."""
    x = tf.transpose(x, [1, 0, 2])
    before = iter(tf.split(state, 2 * hparams.layers, axis=1))
    after: list[tf.Tensor] = []
    for name in (f"lstm{number}" for number in range(1, hparams.layers + 1)):
        x, last = Lstm(x.shape[-1], hparams.hidden_size, name)(x, (next(before), next(before)))
        signals.record_activation(name, x)
        x = dropout(x, hparams.dropout, training, name)
        after.extend(last)
    return tf.reshape(tf.transpose(x, [1, 0, 2]), [-1, hparams.hidden_size]), tf.concat(after, 1)


def transformer(x: tf.Tensor, state: tf.Tensor, hparams: LmHParams, training: bool) -> _Result:
    """Of [B, T, E]. It has no state."""
    size = hparams.hidden_size
    positions = variable("positions/table", [hparams.max_length, x.shape[-1]], normal(0.05))
    packing = Packing.of(x[:, :, 0])
    x = packing.pack(x + tf.cast(positions[: tf.shape(x)[1]], x.dtype))
    stack = Transformer(
        layers=hparams.layers,
        heads=hparams.heads,
        intermediate_size=4 * size,
        dropout=hparams.dropout,
        epsilon=1e-5,
        causal=True,
        pre_norm=True,
    )
    return stack(x if x.shape[-1] == size else dense(x, size, "widening"), packing, training), state


def pretrained(features: Tensors, gpt2: Gpt2, hparams: LmHParams, training: bool) -> Decoder:
    """An export reads as far as the checkpoint can, whatever the window of training."""
    return CachingDecoder(
        features,
        read=lambda ids, state: (gpt2.read(ids, hparams, training), state),
        state_size=0,
        window=gpt2.positions,
        table=gpt2.tables(hparams, training)[0],
        bias=None,
        extend=lambda ids, past: gpt2.extend(ids, past, hparams),
        no_past=gpt2.no_past(),
    )


def network(features: Tensors, schema: Schema, hparams: LmHParams, mode: str) -> Decoder:
    training, stream = mode == ModeKeys.TRAIN, schema.feature(Stream)
    if stream.pretrained:
        return pretrained(features, Gpt2.of_feature(stream), hparams, training)
    # The windows are the data's, which after a warm start are those of the earlier run.
    hparams = dataclasses.replace(hparams, max_length=stream.settings.max_length)
    words = stream.fitted.vocab_size
    is_lstm = hparams.architecture == "lstm"
    size = hparams.embedding_size or hparams.hidden_size
    table = output = variable("embedding/table", [words, size], normal(0.05))
    if not hparams.tie_embeddings:
        output = variable("logits/table", [words, hparams.hidden_size], normal(0.05))
    # Ids go by frequency, so Zipf's law is a fair first guess.
    bias = variable("logits/bias", [words], lambda *_: -tf.math.log(tf.range(1.0, words + 1)))
    scope = tf.compat.v1.get_variable_scope()

    def read(ids: tf.Tensor, state: tf.Tensor) -> _Result:
        with tf.compat.v1.variable_scope(scope, reuse=tf.compat.v1.AUTO_REUSE):
            x = tf.cast(tf.gather(table, ids), compute_dtype(hparams, training))
            x = dropout(x, hparams.dropout, training, "embedding")
            x, state = (lstm if is_lstm else transformer)(x, state, hparams, training)
            if x.shape[-1] != output.shape[-1]:
                x = dense(x, size, "projection", bias=False)
            return x, state

    state_size = 2 * hparams.layers * hparams.hidden_size if is_lstm else 0
    return Decoder(features, read, state_size, hparams.max_length, output, bias)


_CHARACTERS = {"level": "char", "max_length": 64, "dropout": 0.05}


def search_space(layout: Layout, hparams: LmHParams) -> Space:
    """Nothing that changes the vocabulary, or the perplexities would not compare."""
    decay = around(hparams.weight_decay, 5)
    return {**of_the_update(hparams), "dropout": Range(0.0, 0.5), "weight_decay": decay}


DATA = DataSpec((Stream, PieceStream), NextToken)
model_fn = with_head(network, DATA)

MODEL = Model(
    summary="plain text, to score and to continue",
    model_fn=model_fn,
    backbone=Gpt2,
    hparams=LmHParams,
    hparams_sets={
        "tiny": {
            "layers": 1,
            "hidden_size": 32,
            "max_length": 16,
            "batch_size": 16,
            "learning_rate": 0.02,
            "lr_decay": "constant",
            "warmup_steps": 0,
            "ema_decay": 0.9,
            "dropout": 0.05,
        },
        "ptb": {"min_count": 1, "default_epochs": 12},
        "shakespeare": {
            **_CHARACTERS,
            "min_count": 1,
            "layers": 1,
            "hidden_size": 320,
            "embedding_size": 48,
            "tie_embeddings": False,
            "learning_rate": 6e-3,
            "default_epochs": 3,
        },
        "transformer": {
            **_CHARACTERS,
            "architecture": "transformer",
            "layers": 4,
            "hidden_size": 128,
            "learning_rate": 2e-3,
        },
    },
    search_space=search_space,
    data=DATA,
    default_for=("corpus",),
    fine_tunes_on=("corpus",),
    default_data="tfds:tiny_shakespeare",
    offline_data="sample:prose",
    signatures=(GENERATE,),
)
