"""BERT (Devlin et al., 2019) or one of its relatives on texts or pairs, new or pretrained."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

import tensorflow as tf

from input_fns.features.wordpiece import WordPieces
from input_fns.schema import DataSpec, Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import Tensors
from input_fns.targets.regression import Quantity
from zoo.backbones.backbone import PROBE, Backbone
from zoo.backbones.bert import Bert
from zoo.backbones.encoder import EncoderHParams, encode, named_sizes
from zoo.bridge.estimator import ModeKeys
from zoo.heads.head import EMBED, Head, Hidden
from zoo.heads.model_fn import with_head
from zoo.hparams.space import Range, Space, of_the_update
from zoo.layers.dense import dense
from zoo.layers.dropout import dropout
from zoo.layers.frozen import from_cache, probe
from zoo.layers.similarity import compare
from zoo.models import Model


@dataclasses.dataclass(frozen=True, kw_only=True)
class BertHParams(EncoderHParams):
    pair_encoding: Literal["auto", "together", "apart"] = "auto"

    default_epochs: float = 3.0

    def defaults_with(self, backbone: Backbone | None) -> Mapping[str, Any]:
        if backbone is None:
            return PROBE if self.is_frozen else {}
        tuning = {"learning_rate": backbone.learning_rate(self), "sparse_updates": False}
        recipe = PROBE if self.is_frozen else tuning
        return {**recipe, "max_length": backbone.model.max_length or self.max_length}


def encodes_apart(schema: Schema, hparams: BertHParams) -> bool:
    """A sentence encoder already knows how alike two texts are, which a score most often asks."""
    pieces = schema.feature(WordPieces)
    suits = pieces.fitted.embeds_sentences and isinstance(schema.target, Quantity)
    is_wanted = suits if hparams.pair_encoding == "auto" else hparams.pair_encoding == "apart"
    return is_wanted and len(pieces.columns) == 2


def siamese(features: Tensors, pieces: WordPieces, hparams: BertHParams, mode: str) -> Hidden:
    """Each text is encoded alone, and the two are compared."""
    ids, both, second = features["ids"], features["length"], tf.reduce_sum(features["segments"], 1)
    steps = tf.range(ids.shape[1] or tf.shape(ids)[1])[tf.newaxis]
    places = tf.minimum(steps + (both - second - 1)[:, tf.newaxis], steps[:, -1:])
    pair_ids = tf.gather(ids, tf.where(steps > 0, places, 0), batch_dims=1)  # [CLS] pair [SEP]
    first = both - second - (pieces.fitted.wordpiece.separators - 1)
    ids, length = tf.concat([ids, pair_ids], 0), tf.concat([first, second + 1], 0)
    if ids.shape[1] is None:
        ids = ids[:, : tf.reduce_max(length)]
    # Dropout would lower every cosine in training, and so shift every prediction.
    hparams = dataclasses.replace(hparams, dropout=0.0, attention_dropout=0.0)
    encoded = encode(ids, length, pieces, hparams, mode == ModeKeys.TRAIN)
    embedding = None
    if mode == ModeKeys.PREDICT:
        embedding = tf.math.l2_normalize(sum(tf.split(encoded.sentence_embedding(length), 2)), 1)
    pooled = None if encoded.pooling == "mean" else encoded.pooled(length)
    x = compare(encoded.padded(), encoded.packing.present, pooled)
    return Hidden(from_cache(features, x), embedding=embedding, frozen=x)


def network(features: Tensors, schema: Schema, hparams: BertHParams, mode: str) -> Hidden:
    training, serving = mode == ModeKeys.TRAIN, mode == ModeKeys.PREDICT
    pieces, ids, length = schema.feature(WordPieces), features["ids"], features["length"]
    if encodes_apart(schema, hparams):
        return siamese(features, pieces, hparams, mode)
    encoder = hparams.encoder_of(pieces)
    classifier, first = encoder.classifier(training), encoder.head_initializer
    # Until it is tuned, [CLS] says less of a text than the mean does.
    is_probe = hparams.is_frozen and not Head.of(schema).outputs_in(classifier)
    first_only = not (serving or is_probe)  # an embedding needs every token
    encoded = encode(
        ids, length, pieces, hparams, training, features["segments"], first_only=first_only
    )
    if is_probe:
        vectors = encoded.pooled(length)
        x = probe(from_cache(features, vectors), [256], hparams, training)
    else:
        vectors = encoded.tokens if first_only else encoded.padded()[:, 0]  # [B, hidden], of [CLS]
        with encoder.variables(hparams, training):
            x = dense(
                from_cache(features, vectors), encoder.hidden_size, "pooler", initializer=first
            )
        x = dropout(encoder.pooler_activation(x), hparams.dropout, training, "pooler")
    embedding = encoded.sentence_embedding(length) if serving else None
    return Hidden(x, embedding=embedding, classifier=classifier, initializer=first, frozen=vectors)


def search_space(layout: Layout, hparams: BertHParams) -> Space:
    return {**of_the_update(hparams), "dropout": Range(0.0, 0.3)}


DATA = DataSpec((WordPieces,), at_most=2)
model_fn = with_head(network, DATA)

MODEL = Model(
    summary="a text column, or a pair of them; can start from a Hugging Face checkpoint",
    model_fn=model_fn,
    network=network,
    backbone=Bert,
    keeps_classifier=lambda schema, hparams: not encodes_apart(schema, hparams),
    hparams=BertHParams,
    hparams_sets=named_sizes(tiny=3e-4, mini=1e-4, small=1e-4, medium=5e-5, base=3e-5),
    search_space=search_space,
    data=DATA,
    fine_tunes_on=("text",),
    default_data="tfds:trec",
    offline_data="sample:phrases",
    static_shapes=True,
    signatures=(EMBED,),
)
