"""BERT (Devlin et al., 2019) as a classifier of texts or pairs, new or pretrained."""

import dataclasses

import tensorflow as tf

from input_fns.features.wordpiece import WordPieces
from input_fns.schema import DataSpec, Schema
from input_fns.store.shards import Tensors
from zoo.backbones.bert import EncoderHParams, encode, named_sizes, start_from_pretrained
from zoo.bridge.estimator import ModeKeys
from zoo.heads.head import EMBED, Hidden
from zoo.heads.model_fn import with_head
from zoo.layers.dense import dense
from zoo.layers.dropout import dropout
from zoo.models import Model


@dataclasses.dataclass(frozen=True, kw_only=True)
class BertHParams(EncoderHParams):
    default_epochs: float = 3.0


def network(features: Tensors, schema: Schema, hparams: BertHParams, mode: str) -> Hidden:
    training, serving = mode == ModeKeys.TRAIN, mode == ModeKeys.PREDICT
    pieces, ids, length = schema.feature(WordPieces), features["ids"], features["length"]
    # An embedding needs every token, and a class only the first.
    encoded = encode(
        ids, length, pieces, hparams, training, features["segments"], first_only=not serving
    )
    first = encoded.padded()[:, 0] if serving else encoded.tokens  # [B, hidden], of [CLS]
    pooled = tf.tanh(dense(first, first.shape[-1], "pooler"))
    pooled = dropout(pooled, hparams.dropout, training, "pooler")
    if training:
        start_from_pretrained(pieces, "pooler")
    embedding = encoded.sentence_embedding(length) if serving else None
    return Hidden(pooled, embedding=embedding)


DATA = DataSpec((WordPieces,), at_most=2)
model_fn = with_head(network, DATA)

MODEL = Model(
    summary="a text column, or a pair of them; can start from a Hugging Face checkpoint",
    model_fn=model_fn,
    hparams=BertHParams,
    hparams_sets=named_sizes(tiny=3e-4, mini=1e-4, small=1e-4, medium=5e-5, base=3e-5),
    data=DATA,
    fine_tunes_on=("text", "table with prose", "table with names"),
    default_data="tfds:trec",
    offline_data="sample:phrases",
    static_shapes=True,
    signatures=(EMBED,),
)
