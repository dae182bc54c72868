"""A stacked bidirectional GRU over words or numeric sequences, pooled over time."""

import dataclasses

import tensorflow as tf

from input_fns.features.sequence import NumericSequence
from input_fns.features.text import Text
from input_fns.schema import DataSpec, Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import Tensors
from zoo.bridge.estimator import ModeKeys
from zoo.heads.head import Hidden
from zoo.heads.model_fn import with_head
from zoo.hparams import WordHParams
from zoo.hparams.space import Range, Space, multiples, of_the_update
from zoo.hparams.validation import BelowOne, Size
from zoo.layers.dropout import dropout
from zoo.layers.embedding import embed_words, embedding
from zoo.layers.gru import bidirectional_gru
from zoo.layers.hidden import hidden_layers
from zoo.layers.packing import Packing, Pooling, pool, sequence_of_rows
from zoo.layers.variables import compute_dtype, normal
from zoo.models import Model

_SHAPE_SIZE = 16


@dataclasses.dataclass(frozen=True, kw_only=True)
class GruClassifierHParams(WordHParams):
    units: tuple[Size, ...] = (256,)  # of each layer, in each direction
    pooling: Pooling = "both"
    hidden: tuple[Size, ...] = (128,)
    batch_norm: bool = True
    affix_size: Size = 64
    embedding_dropout: BelowOne = 0.6

    embedding_size: int = 300
    batch_size: int = 48
    learning_rate: float = 4e-3
    ema_decay: float = 0.997
    dropout: float = 0.3
    word_dropout: float = 0.03
    rare_word_dropout: float = 0.5
    label_smoothing: float = 0.1
    default_epochs: float = 12.0
    min_steps: int = 500

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_batch_statistics(self.batch_norm)


def embed_text(
    features: Tensors, text: Text, hparams: GruClassifierHParams, training: bool
) -> tf.Tensor:
    """[N, size]. A word's affixes and shape say something even when the word is unknown."""
    fitted, dtype = text.fitted, compute_dtype(hparams, training)
    packing = Packing.without_padding(features["words"], features["length"])
    words, affixes, shapes = (packing.pack(features[n]) for n in ("words", "affixes", "shapes"))
    words = embed_words(words, text, hparams, training)
    table = (fitted.affix_count, hparams.affix_size)
    affixes = embedding(affixes, table, normal(0.1), dtype, "word_affixes")
    table = (fitted.shape_count, _SHAPE_SIZE)
    shapes = embedding(shapes, table, normal(0.1), dtype, "word_shapes")
    x = tf.concat([words, tf.reshape(affixes, [-1, 2 * hparams.affix_size])], axis=1)
    return tf.concat([dropout(x, hparams.embedding_dropout, training, "embedding"), shapes], axis=1)


def network(features: Tensors, schema: Schema, hparams: GruClassifierHParams, mode: str) -> Hidden:
    training, length = mode == ModeKeys.TRAIN, features["length"]
    dtype = compute_dtype(hparams, training)
    if "words" in features:
        x = embed_text(features, schema.feature(Text), hparams, training)
    else:
        steps = features["sequence"]
        x = tf.cast(Packing.without_padding(steps, length).pack(steps), dtype)  # [N, channels]
    for number, units in enumerate(hparams.units, start=1):
        name = f"gru{number}"
        x = bidirectional_gru(x, length, units, name)
        # One mask serves every step of a sequence (Gal and Ghahramani, 2016).
        masks = dropout(
            tf.ones([tf.size(length), 2 * units], dtype), hparams.dropout, training, name
        )
        x *= tf.gather(masks, sequence_of_rows(length))
    x = pool(x, length, hparams.pooling)
    return Hidden(hidden_layers(x, hparams.hidden, hparams, training, normalise=hparams.batch_norm))


def search_space(layout: Layout, hparams: GruClassifierHParams) -> Space:
    return {
        **of_the_update(hparams),
        "dropout": Range(0.0, 0.5),
        "units": multiples(hparams.units, 0.25, 0.5, 1),
        "pooling": ["max", "mean", "both"],
        "label_smoothing": Range(0.0, 0.2),
    }


DATA = DataSpec((Text, NumericSequence), at_most=1)
model_fn = with_head(network, DATA)

MODEL = Model(
    summary="a text column, or numeric sequences (.ts, JSON Lines, Parquet)",
    model_fn=model_fn,
    hparams=GruClassifierHParams,
    hparams_sets={
        "tiny": {"units": [16, 8], "hidden": [32], "embedding_size": 32, "affix_size": 2},
        "large": {
            "units": [256, 256],
            "hidden": [256],
            "batch_size": 128,
            "embedding_dropout": 0.3,
        },
    },
    search_space=search_space,
    data=DATA,
    default_for=("sequence",),
    default_data="tfds:trec",
    offline_data="sample:phrases",
)
