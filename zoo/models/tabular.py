"""An ensemble for tables, after TabM (Gorishniy, Kotelnikov and Babenko, 2025).

Each column becomes a vector. Several small networks, which share their kernels, read those.
"""

import dataclasses
import math
from typing import Any

import tensorflow as tf

from input_fns.features.category import Categories
from input_fns.features.feature import Feature, TableFeature
from input_fns.features.number import Numbers
from input_fns.features.table_pieces import TablePieces
from input_fns.features.tfidf import TERMS, TFIDF, Tfidf
from input_fns.features.wordpiece import PieceFeature
from input_fns.schema import DataSpec, Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import Tensors
from zoo.backbones.backbone import at_own_rate
from zoo.backbones.bert import Bert
from zoo.backbones.encoder import EncoderHParams, encode
from zoo.base.errors import ZooError
from zoo.bridge.estimator import ModeKeys
from zoo.heads.head import Hidden
from zoo.heads.model_fn import with_head
from zoo.hparams import Decay, HParams, Optimizer
from zoo.hparams.space import Range, Space, around, multiples, of_the_update
from zoo.hparams.validation import BelowOne, NotNegative, Size
from zoo.layers.column_embeddings import embed_categories, embed_numbers, embed_terms
from zoo.layers.dense import dense
from zoo.layers.ensemble import ensemble
from zoo.layers.packing import pool
from zoo.layers.variables import compute_dtype
from zoo.models import Model

_EXAMPLES_IN_A_RUN = 2e6
_MANY_COLUMNS = 50
_DIRECT_GAIN = 3.0
_CONSTANT_RATE = {"lr_decay": "constant", "warmup_fraction": None}
_WITH_AN_ENCODER = {
    "batch_size": 32,
    "default_epochs": 3.0,
    "min_steps": 200,
    "max_length": 128,
    "warmup_fraction": 0.1,
    "weight_decay": 0.1,
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class TabularHParams(HParams):
    members: Size = 16
    hidden: tuple[Size, ...] = (128, 128)
    embedding_size: Size = 16  # of each number and category
    number_bins: Size | None = None  # None: the square root of the rows, and 128 at most
    column_l1: NotNegative = 0.0  # silences the numbers that do not help
    category_dropout: BelowOne = 0.03
    text_size: Size = 32  # of each text's vector
    word_dropout: BelowOne = 0.4
    text_l2: NotNegative = 0.04
    pretrained: str | None = None  # a Hugging Face name or folder: the encoder of the texts
    encoder_learning_rate: NotNegative = 5e-5
    max_length: Size = 512  # of a text in words; with `pretrained`, of a row's texts in pieces
    lowercase: bool = True
    vocab_size: Size = 50_000  # categories, and as many words and word pairs
    min_count: Size = 2

    batch_size: int = 256
    optimizer: Optimizer = "adamw"
    learning_rate: float = 1e-2
    lr_decay: Decay = "cosine"
    warmup_fraction: float | None = 0.03
    weight_decay: float | None = 0.1
    clip_threshold: float = 1.0
    ema_decay: float = 0.99
    dropout: float = 0.1
    default_epochs: float = 40.0
    min_steps: int = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.hidden:
            raise ZooError("hidden needs at least one layer, which the members are made of")

    def for_examples(self, examples: int) -> "TabularHParams":
        rate = self.encoder_learning_rate if self.pretrained else None
        return at_own_rate(super().for_examples(examples), Bert.scope, rate)

    def encoder_of(self, pieces: PieceFeature) -> Bert:
        return EncoderHParams().encoder_of(pieces)


def defaults_for(layout: Layout, hparams: TabularHParams) -> dict[str, Any]:
    """A small table gets few bins and much decay, and a large one large batches and few epochs."""
    rows, columns = layout.rows, len(layout.inputs)
    has_text = any(column.kind == "text" for column in layout.inputs)
    if hparams.pretrained and not has_text:
        raise ZooError("pretrained is an encoder of text, and this table has none; leave it out")
    epochs, min_steps, total_decay = (12, 400, 1200) if has_text else (40, 200, 500)
    epochs = _within(round(_EXAMPLES_IN_A_RUN / rows), 2, epochs)
    batch_size = 2 ** (_within(round(math.log2(rows / 40)), 6, 8) + (rows > 1e5) + (rows > 5e5))
    steps = max(min_steps, epochs * rows / batch_size)
    defaults = {
        "batch_size": batch_size,
        "default_epochs": float(epochs),
        "min_steps": min_steps,
        "number_bins": _within(8192 // columns, 2, _within(rows // 150, 16, 128)),
        "column_l1": float(f"{0.2 / math.sqrt(rows):.2g}") if columns >= _MANY_COLUMNS else 0.0,
        "embedding_size": _within(round(64 / math.sqrt(columns)), 2, 16),
        # However long the run, its decay adds up to the same (Wang and Aitchison, 2025).
        "weight_decay": float(f"{total_decay / steps:.2g}"),
    }
    return defaults | (_WITH_AN_ENCODER if hparams.pretrained else {})


def _within(value: int, lowest: int, highest: int) -> int:
    return max(lowest, min(value, highest))


def embed(
    feature: Feature, features: Tensors, hparams: TabularHParams, training: bool
) -> tuple[tf.Tensor, tf.Tensor | float]:
    """[B, columns * size], and a penalty on its weights."""
    size = hparams.embedding_size
    if isinstance(feature, Numbers):
        x, norms = embed_numbers(features[feature.key], feature.fitted.number_bins, size)
        return x, hparams.column_l1 and hparams.column_l1 * tf.reduce_sum(norms)  # a group lasso
    if isinstance(feature, Categories):
        shape, rate = (feature.fitted.vocab_size, size), hparams.category_dropout
        return embed_categories(features[feature.key], shape, rate, tf.float32, training), 0.0
    if isinstance(feature, Tfidf):
        shape, rate = (feature.fitted.vocab_size, hparams.text_size), hparams.word_dropout
        x, table = embed_terms(features[TERMS], features[TFIDF], shape, rate, training)
        return x, hparams.text_l2 * tf.nn.l2_loss(table)  # or rare terms are learnt by heart
    if isinstance(feature, TablePieces):
        ids, length, segments = (features[name] for name in ("ids", "length", "segments"))
        settings = EncoderHParams(precision=hparams.precision)
        encoded = encode(ids, length, feature, settings, training, segments)
        mean = pool(tf.cast(encoded.tokens, tf.float32), length, "mean")
        return dense(mean, len(feature.columns) * hparams.text_size, "texts"), 0.0
    assert isinstance(feature, TableFeature)  # a user's own, which gives floats
    return dense(features[feature.key], len(feature.columns) * size, feature.name), 0.0


def network(features: Tensors, schema: Schema, hparams: TabularHParams, mode: str) -> Hidden:
    training, parts, penalty = mode == ModeKeys.TRAIN, {}, tf.constant(0.0)
    for feature in schema.features:
        parts[feature], cost = embed(feature, features, hparams, training)
        penalty += cost
    widths = [x.shape[1] // len(one.columns) for one, x in parts.items() for _ in one.columns]
    x = tf.cast(tf.concat(list(parts.values()), axis=1), compute_dtype(hparams, training))
    x = ensemble(x, widths, hparams.hidden, hparams.members, hparams.dropout, training)
    members = hparams.members if training else 1
    if tfidf := schema.find(Tfidf):  # the head sees the texts too, as a linear model would
        direct = tf.cast(_DIRECT_GAIN * parts[tfidf], x.dtype)
        x = tf.concat([x, tf.repeat(direct, members, axis=0)], axis=1)
    return Hidden(x, members=members, penalty=penalty)


def search_space(layout: Layout, hparams: TabularHParams) -> Space:
    if hparams.pretrained:
        rate = around(hparams.encoder_learning_rate, 3)
        return {**of_the_update(hparams), "encoder_learning_rate": rate}
    kinds = {column.kind for column in layout.inputs}
    of_numbers = {"number_bins": multiples(hparams.number_bins or 64, 0.25, 0.5, 1, 2)}
    of_texts = {"word_dropout": Range(0.1, 0.6), "text_l2": around(hparams.text_l2, 4)}
    return {
        "learning_rate": around(hparams.learning_rate, 5, 2),
        "weight_decay": around(hparams.weight_decay, 10, 3),
        "dropout": Range(0.0, 0.3),
        "hidden": [*multiples(hparams.hidden, 0.5, 1, 1.5), [*hparams.hidden, hparams.hidden[-1]]],
        "embedding_size": multiples(hparams.embedding_size, 0.5, 1, 2),
        "default_epochs": around(hparams.default_epochs, 2, 1.5),
        **(of_numbers if "number" in kinds else {}),
        **(of_texts if "text" in kinds else {}),
    }


DATA = DataSpec((Numbers, Categories, Tfidf, TablePieces, TableFeature))
model_fn = with_head(network, DATA)

MODEL = Model(
    summary="any table: numbers, categories, dates and free text together",
    model_fn=model_fn,
    backbone=Bert,
    hparams=TabularHParams,
    hparams_sets={
        "tiny": {"members": 2, "hidden": [32], "embedding_size": 4, **_CONSTANT_RATE},
        "large": {"members": 32, "hidden": [512, 512], "learning_rate": 2e-3},
    },
    defaults_for=defaults_for,
    search_space=search_space,
    data=DATA,
    default_for=("table", "table with names", "table with prose"),
    fine_tunes_on=("table with names", "table with prose"),
    default_data="tfds:penguins/simple",
    offline_data="sample:wine",
    overfits_quickly=True,
)
