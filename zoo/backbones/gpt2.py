"""GPT-2 (Radford et al., 2019): a causal Transformer, whose logits reuse its table of pieces."""

import functools
from collections.abc import Mapping, Sequence
from typing import ClassVar

import tensorflow as tf

from input_fns.pretrained.description import PretrainedModel
from zoo.backbones.backbone import Backbone, TuningHParams
from zoo.backbones.weight_sources import WeightSources, as_it_is, norm, table
from zoo.layers.attention import SMALL
from zoo.layers.dropout import dropout
from zoo.layers.packing import Packing
from zoo.layers.transformer import Transformer
from zoo.layers.variables import compute_dtype, variable


class Gpt2(Backbone, name="gpt2"):
    reads, prefix, block_name = "text from left to right", "transformer", "h"
    part_names: ClassVar[Mapping[str, str]] = {
        "attention/norm": "ln_1",
        "attention/qkv": "attn.c_attn",
        "attention/output": "attn.c_proj",
        "feed_forward/norm": "ln_2",
        "feed_forward/intermediate": "mlp.c_fc",
        "feed_forward/output": "mlp.c_proj",
    }
    dense_sources = staticmethod(functools.partial(as_it_is, kernel="weight", bias="bias"))

    def __init__(self, model: PretrainedModel) -> None:
        super().__init__(model)
        model.choice("tie_word_embeddings", True)
        model.choice("scale_attn_weights", True)
        model.choice("scale_attn_by_inverse_layer_idx", False)
        self.blocks, self.hidden_size = model.setting("n_layer", 12), model.setting("n_embd", 768)
        self.positions: int = model.setting("n_positions", 1024)
        self.stack = Transformer(
            layers=self.blocks,
            heads=self.heads("n_head", 12),
            intermediate_size=model.setting("n_inner", 4 * self.hidden_size),
            activation=self.activation("activation_function", "gelu_new"),
            epsilon=model.setting("layer_norm_epsilon", 1e-5),
            causal=True,
            pre_norm=True,
        )

    def sources(self) -> WeightSources:
        return {
            **table("backbone/embeddings/words", "wte"),
            **table("backbone/embeddings/positions", "wpe"),
            **norm("backbone/norm", "ln_f"),
            **self.sources_of_blocks(),
        }

    def tables(self, hparams: TuningHParams, training: bool) -> list[tf.Variable]:
        """Of the pieces, and of the positions."""
        sizes = {"words": self.model.setting("vocab_size", 50257), "positions": self.positions}
        with self.variables(hparams, training), self._own_scope():
            return [
                variable(f"embeddings/{name}/table", [size, self.hidden_size], SMALL)
                for name, size in sizes.items()
            ]

    def read(self, ids: tf.Tensor, hparams: TuningHParams, training: bool) -> tf.Tensor:
        """[B, T] -> [B * T, hidden]."""
        words, positions = self.tables(hparams, training)
        packing = Packing.of(ids)
        x = packing.pack(tf.gather(words, ids) + positions[: tf.shape(ids)[1]])
        x = tf.cast(x, compute_dtype(hparams, training))
        with self.variables(hparams, training), self._own_scope():
            x = dropout(x, hparams.dropout, training and not self.frozen_blocks(hparams), "words")
            return self.tuned(self.stack, hparams)(x, packing, training)

    def extend(
        self, ids: tf.Tensor, past: Sequence[tf.Tensor], hparams: TuningHParams
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """As `Transformer.extend`, of the next ids [n]."""
        words, positions = self.tables(hparams, False)
        places = tf.shape(past[0])[2] + tf.range(tf.size(ids))
        with self._own_scope():
            return self.stack.extend(tf.gather(words, ids) + tf.gather(positions, places), past)

    def no_past(self) -> list[tf.Tensor]:
        heads = self.stack.heads
        return [tf.zeros([2, heads, 0, self.hidden_size // heads])] * self.blocks

    def _own_scope(self) -> tf.compat.v1.variable_scope:
        return tf.compat.v1.variable_scope(self.scope, reuse=tf.compat.v1.AUTO_REUSE)
