"""DistilBERT (Sanh et al., 2019): BERT with half the layers, and no segments."""

from collections.abc import Mapping
from typing import ClassVar

import tensorflow as tf

from input_fns.pretrained.description import PretrainedModel
from zoo.backbones.bert import Bert, BertSizes
from zoo.backbones.weight_sources import WeightSource, WeightSources, linear, norm
from zoo.layers.attention import SMALL


class DistilBert(Bert, name="distilbert"):
    prefix, block_name = "distilbert", "transformer.layer"
    pooler_activation, head_initializer = staticmethod(tf.nn.relu), staticmethod(SMALL)
    drops_attended = False
    part_names: ClassVar[Mapping[str, str]] = {
        "attention/qkv": "attention.q_lin attention.k_lin attention.v_lin",
        "attention/output": "attention.out_lin",
        "attention/norm": "sa_layer_norm",
        "feed_forward/intermediate": "ffn.lin1",
        "feed_forward/output": "ffn.lin2",
        "feed_forward/norm": "output_layer_norm",
    }

    def read_sizes(self, model: PretrainedModel) -> BertSizes:
        self.hidden_size = model.setting("dim", 768)
        return BertSizes(
            model.setting("n_layers", 6),
            self.hidden_size,
            self.heads("n_heads", 12),
            model.setting("hidden_dim", 3072),
            segments=0,
            activation=self.activation("activation"),
        )

    def sources_of_heads(self) -> WeightSources:
        return {
            **linear("pooler", "pre_classifier"),
            **linear("masked/transform", "vocab_transform"),
            **norm("masked/norm", "vocab_layer_norm"),
            "masked/bias": WeightSource(("vocab_projector.bias",)),
        }
