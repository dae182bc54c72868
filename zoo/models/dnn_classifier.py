"""A feed-forward network for tables: embedded categories and piecewise-linear numbers."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from input_fns.schema import Schema
from input_fns.sources.source import Wants
from zoo.bridge.estimator import EstimatorSpec, ModeKeys
from zoo.heads.classifier import classify
from zoo.hparams import HParams
from zoo.layers.columns import Columns
from zoo.layers.dropout import drop_ids
from zoo.layers.embedding import embedding
from zoo.layers.hidden import hidden_layers
from zoo.layers.precision import compute_dtype
from zoo.layers.variables import normal
from zoo.registry import Model


@dataclasses.dataclass(frozen=True, kw_only=True)
class DnnClassifierHParams(HParams):
    hidden: tuple[int, ...] = (256, 128)
    batch_norm: bool = False
    embedding_size: int = 16
    category_dropout: float = 0.03
    number_bins: int | None = None  # None: the square root of the rows, and 128 at most
    vocab_size: int = 50_000  # categories, in all columns together
    min_count: int = 2

    batch_size: int = 256
    learning_rate: float = 2e-3
    ema_decay: float = 0.995
    dropout: float = 0.2
    default_epochs: float = 15.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("hidden", "embedding_size", "number_bins", "vocab_size", "min_count")
        self._require_fraction("category_dropout")
        self._require_batch_statistics(self.batch_norm)


def network(
    features: Mapping[str, tf.Tensor], schema: Schema, hparams: DnnClassifierHParams, training: bool
) -> tf.Tensor:
    dtype = compute_dtype(hparams, training)
    parts = []
    if "numbers" in features:
        numbers = tf.cast(features["numbers"], dtype)  # [B, bins]
        parts.append(numbers)
    if "categories" in features:
        ids = features["categories"]  # [B, columns]
        columns, size = ids.shape[1], hparams.embedding_size
        ids = drop_ids(ids, tf.range(columns), hparams.category_dropout, training, "embedding")
        shape = (schema["fitted"]["vocab_size"], size)
        vectors = embedding(ids, shape, normal(0.1), dtype, "embedding")
        parts.append(tf.reshape(vectors, [-1, columns * size]))
    return hidden_layers(
        Columns(parts, schema["fitted"].get("number_bins", ())),
        hparams.hidden,
        hparams,
        training,
        normalise=hparams.batch_norm,
    )


def model_fn(
    features: Mapping[str, tf.Tensor],
    labels: tf.Tensor | None,
    mode: str,
    params: Mapping[str, Any],
) -> EstimatorSpec:
    hidden = network(features, params["schema"], params["hparams"], mode == ModeKeys.TRAIN)
    return classify(hidden, labels, mode, params)


MODEL = Model(
    summary="tables: CSV, TSV, JSON Lines, Parquet or TFRecord",
    model_fn=model_fn,
    hparams=DnnClassifierHParams,
    hparams_sets={
        "tiny": {"hidden": [32], "embedding_size": 4},
        "large": {"hidden": [1024, 512, 256], "batch_norm": True, "batch_size": 1024},
    },
    wants=Wants(("number", "category")),
    default_data="tfds:penguins/simple",
    offline_data="sample:wine",
)
