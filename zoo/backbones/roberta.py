"""RoBERTa (Liu et al., 2019): BERT, with positions that are counted from the padding's id."""

import tensorflow as tf

from zoo.backbones.bert import Bert
from zoo.backbones.weight_sources import WeightSources, linear
from zoo.layers.attention import SMALL
from zoo.layers.packing import Packing


class Roberta(Bert, name="roberta"):
    prefix, last_layer = "roberta", "classifier.out_proj"
    head_initializer = staticmethod(SMALL)

    def sources_of_heads(self) -> WeightSources:
        return linear("pooler", "classifier.dense" if self.classifier() else "pooler.dense")

    def positions(self, ids: tf.Tensor, packing: Packing) -> tf.Tensor:
        pad_id = self.model.config.get("pad_token_id", 1)
        counts = tf.cast(tf.not_equal(ids, pad_id), tf.int32)
        return packing.pack(tf.cumsum(counts, axis=1) * counts + pad_id)
