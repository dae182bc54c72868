"""MPNet (Song et al., 2020): RoBERTa without segments, whose attention sees distances too."""

import dataclasses
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import tensorflow as tf

from input_fns.pretrained.description import PretrainedModel
from zoo.backbones.bert import BertSizes
from zoo.backbones.roberta import Roberta
from zoo.backbones.weight_sources import WeightSources, table
from zoo.layers.attention import SMALL
from zoo.layers.packing import Packing
from zoo.layers.variables import variable

_BUCKETS, _FARTHEST = 32, 128


class MpNet(Roberta, name="mpnet"):
    prefix = "mpnet"
    part_names: ClassVar[Mapping[str, str]] = {
        **Roberta.part_names,
        "attention/qkv": "attention.attn.q attention.attn.k attention.attn.v",
        "attention/output": "attention.attn.o",
        "attention/norm": "attention.LayerNorm",
    }

    def read_sizes(self, model: PretrainedModel) -> BertSizes:
        model.choice("relative_attention_num_buckets", _BUCKETS)
        return dataclasses.replace(super().read_sizes(model), segments=0)

    def sources(self) -> WeightSources:
        return super().sources() | table("bert/distances", "encoder.relative_attention_bias")

    def attention_bias(self, packing: Packing) -> tf.Tensor:
        """[heads, T, T]. As in T5, each near distance has a bucket, and far ones share them."""
        exact, distances = _BUCKETS // 4, np.arange(_FARTHEST + 1)
        far = exact * (1 + np.log2(np.maximum(distances, 1) / exact) / np.log2(_FARTHEST / exact))
        buckets = np.where(distances < exact, distances, np.minimum(far, 2 * exact - 1)).astype("i")
        ahead = tf.range(packing.steps) - tf.range(packing.steps)[:, tf.newaxis]
        rows = tf.gather(buckets, tf.minimum(tf.abs(ahead), _FARTHEST))
        rows += tf.where(ahead > 0, _BUCKETS // 2, 0)
        biases = variable("distances/table", [_BUCKETS, self.sizes.heads], SMALL)
        return tf.transpose(tf.gather(biases, rows), [2, 0, 1])
