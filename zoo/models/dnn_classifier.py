"""A feed-forward network for tables: embedded categories and piecewise-linear numbers."""

import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from input_fns.features.category import Categories
from input_fns.features.feature import TableFeature
from input_fns.features.number import Bins, Numbers
from input_fns.schema import DataSpec, Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import Tensors
from zoo.bridge.estimator import ModeKeys
from zoo.heads.head import Hidden
from zoo.heads.model_fn import with_head
from zoo.hparams import HParams
from zoo.hparams.space import Range, Space, multiples, of_the_update
from zoo.hparams.validation import BelowOne, Size
from zoo.layers.column_embeddings import embed_categories
from zoo.layers.columns import Columns
from zoo.layers.hidden import hidden_layers
from zoo.layers.variables import compute_dtype
from zoo.models import Model


@dataclasses.dataclass(frozen=True, kw_only=True)
class DnnClassifierHParams(HParams):
    hidden: tuple[Size, ...] = (256, 128)
    batch_norm: bool = False
    embedding_size: Size = 16
    category_dropout: BelowOne = 0.03
    number_bins: Size | None = None  # None: the square root of the rows, and 128 at most
    vocab_size: Size = 50_000  # categories, in all columns together
    min_count: Size = 2

    batch_size: int = 256
    learning_rate: float = 2e-3
    ema_decay: float = 0.995
    dropout: float = 0.2
    default_epochs: float = 15.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_batch_statistics(self.batch_norm)


def network(features: Tensors, schema: Schema, hparams: DnnClassifierHParams, mode: str) -> Hidden:
    training = mode == ModeKeys.TRAIN
    dtype, parts = compute_dtype(hparams, training), []
    bins: Sequence[Bins] = ()
    if Numbers.key in features:
        parts.append(tf.cast(features[Numbers.key], dtype))  # [B, bins]
        bins = schema.feature(Numbers).fitted.number_bins
    if Categories.key in features:
        shape = (schema.feature(Categories).fitted.vocab_size, hparams.embedding_size)
        ids, rate = features[Categories.key], hparams.category_dropout
        parts.append(embed_categories(ids, shape, rate, dtype, training))
    for one in schema.features:
        if isinstance(one, TableFeature) and not isinstance(one, Numbers | Categories):
            parts.append(tf.cast(features[one.key], dtype))  # [B, size]
    x = Columns(parts, bins)
    return Hidden(hidden_layers(x, hparams.hidden, hparams, training, normalise=hparams.batch_norm))


def search_space(layout: Layout, hparams: DnnClassifierHParams) -> Space:
    return {
        **of_the_update(hparams),
        "dropout": Range(0.0, 0.5),
        "hidden": multiples(hparams.hidden, 0.5, 1, 2),
        "embedding_size": multiples(hparams.embedding_size, 0.5, 1, 2),
        "number_bins": [None, 8, 32],
    }


DATA = DataSpec((Numbers, Categories, TableFeature))
model_fn = with_head(network, DATA)

MODEL = Model(
    summary="the numbers and categories of a table, with one small network",
    model_fn=model_fn,
    hparams=DnnClassifierHParams,
    hparams_sets={
        "tiny": {"hidden": [32], "embedding_size": 4},
        "large": {"hidden": [1024, 512, 256], "batch_norm": True, "batch_size": 1024},
    },
    search_space=search_space,
    data=DATA,
    default_data="tfds:penguins/simple",
    offline_data="sample:wine",
    overfits_quickly=True,
)
