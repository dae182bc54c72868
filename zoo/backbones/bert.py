"""BERT's encoder (Devlin et al., 2019), new or with a checkpoint's weights, and its hparams."""

import dataclasses
from typing import Any

import tensorflow as tf

from input_fns.features.wordpiece import PieceFeature
from zoo.base.errors import ZooError
from zoo.hparams import Decay, HParams, Optimizer
from zoo.hparams.validation import BelowOne, Size
from zoo.layers.attention import SMALL
from zoo.layers.dropout import dropout
from zoo.layers.normalisation import layer_norm
from zoo.layers.packing import Packing, pool
from zoo.layers.transformer import Transformer
from zoo.layers.variables import compute_dtype, variable

SCOPE = "bert"  # of its variables
# Layers and hidden size (Turc et al., 2019).
_SIZES = {
    "tiny": (2, 128),
    "mini": (4, 256),
    "small": (4, 512),
    "medium": (8, 512),
    "base": (12, 768),
}


@dataclasses.dataclass(frozen=True)
class BertSizes:
    layers: int
    hidden_size: int
    heads: int
    intermediate_size: int
    segments: int = 2
    activation: str = "gelu"
    epsilon: float = 1e-12


@dataclasses.dataclass(frozen=True, kw_only=True)
class EncoderHParams(HParams):
    pretrained: str | None = None  # a Hugging Face name or folder
    max_length: Size = 128  # in pieces, counting [CLS] and [SEP]
    attention_dropout: BelowOne = 0.1

    # A checkpoint, or the run of a warm start, brings its own values for these.
    layers: Size = 4
    hidden_size: Size = 256
    heads: Size = 4
    intermediate_size: Size | None = None  # None: four times hidden_size
    vocab_size: Size = 8_000
    min_count: Size = 2
    lowercase: bool = True

    batch_size: int = 32
    optimizer: Optimizer = "adamw"
    learning_rate: float = 1e-4
    epsilon: float = 1e-6
    lr_decay: Decay = "linear"
    warmup_fraction: float | None = 0.1
    clip_threshold: float = 1.0
    dropout: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_length < 5:
            raise ZooError("max_length must be at least 5, since it counts [CLS] and [SEP]")
        if self.hidden_size % self.heads:
            raise ZooError(f"heads={self.heads} must divide hidden_size={self.hidden_size}")

    def bert_sizes(self, pieces: PieceFeature) -> BertSizes:
        """Those of the checkpoint or the run that this one starts from, if there is one."""
        wide = self.intermediate_size or 4 * self.hidden_size
        own = BertSizes(self.layers, self.hidden_size, self.heads, wide)
        return dataclasses.replace(own, **pieces.fitted.architecture or {})


def named_sizes(**learning_rates: float) -> dict[str, dict[str, Any]]:
    """The hparams sets. The schedule of `tiny` is the same however long a run is."""
    sets: dict[str, dict[str, Any]] = {}
    for name, (layers, size) in _SIZES.items():
        sets[name] = {"layers": layers, "hidden_size": size, "heads": size // 64}
        sets[name]["learning_rate"] = learning_rates[name]
    sets["tiny"] |= {"lr_decay": "constant", "warmup_fraction": None, "warmup_steps": 20}
    sets["tiny"]["ema_decay"] = 0.98  # in place of a decay
    return sets


@dataclasses.dataclass(frozen=True)
class Encoded:
    tokens: tf.Tensor  # [N, hidden], packed; with `first_only`, [B, hidden]
    packing: Packing
    word_table: tf.Variable  # [pieces, hidden]

    def padded(self) -> tf.Tensor:
        return self.packing.unpack(self.tokens)

    def sentence_embedding(self, length: tf.Tensor) -> tf.Tensor:
        """[B, hidden]: the tokens' mean, at unit length (Reimers and Gurevych, 2019)."""
        real = tf.boolean_mask(self.padded(), self.packing.present)
        return tf.math.l2_normalize(pool(real, length, "mean"), axis=1)


def encode(
    ids: tf.Tensor,
    length: tf.Tensor,
    pieces: PieceFeature,
    hparams: EncoderHParams,
    training: bool,
    segments: tf.Tensor | None = None,
    *,
    first_only: bool = False,
) -> Encoded:
    """From the pieces' ids [B, T]. With `first_only`, the last layer runs on [CLS] alone."""
    sizes, vocabulary = hparams.bert_sizes(pieces), pieces.fitted.wordpiece
    packing = Packing.of(ids, length)
    segments = tf.zeros_like(ids) if segments is None else segments
    lookups = {
        "words": (packing.pack(ids), vocabulary.vocab_size),
        "positions": (packing.positions(), vocabulary.positions),
        "segments": (packing.pack(segments), sizes.segments),
    }
    transformer = Transformer(
        layers=sizes.layers,
        heads=sizes.heads,
        intermediate_size=sizes.intermediate_size,
        activation=sizes.activation,
        epsilon=sizes.epsilon,
        dropout=hparams.dropout,
        attention_dropout=hparams.attention_dropout,
    )
    with tf.compat.v1.variable_scope(SCOPE):
        with tf.compat.v1.variable_scope("embeddings"):
            tables = {
                name: variable(f"{name}/table", (entries, sizes.hidden_size), SMALL)
                for name, (_, entries) in lookups.items()
            }
            word, position, segment = (tf.gather(tables[n], at) for n, (at, _) in lookups.items())
            x = layer_norm(word + position + segment, sizes.epsilon, "norm")
            x = tf.cast(x, compute_dtype(hparams, training))
            x = dropout(x, hparams.dropout, training, "norm")
        x = transformer(x, packing, training, first_only=first_only)
    if training:
        start_from_pretrained(pieces, SCOPE)
    return Encoded(x, packing, tables["words"])


def start_from_pretrained(pieces: PieceFeature, scope: str) -> None:
    """Makes the checkpoint's weights the initial values of those variables in `scope` that it has.

    They are read when the variables are initialised, so they never enter the graph.
    """
    if pieces.fitted.weights is None:
        return
    prefix = pieces.path(pieces.fitted.weights)
    saved = [name for name, _ in tf.train.list_variables(prefix) if name.startswith(f"{scope}/")]
    with tf.init_scope():  # outside a TPU's compiled loop
        tf.compat.v1.train.init_from_checkpoint(prefix, {name: name for name in saved})
