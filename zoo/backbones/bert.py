"""BERT's encoder (Devlin et al., 2019), which the other encoders of text extend."""

import dataclasses
from collections.abc import Mapping
from typing import ClassVar

import tensorflow as tf

from input_fns.pretrained.description import PretrainedModel
from input_fns.tokenizers.pieces import PieceVocabulary
from zoo.backbones.backbone import Backbone, TuningHParams
from zoo.backbones.weight_sources import WeightSource, WeightSources, linear, norm, table
from zoo.layers.attention import SMALL
from zoo.layers.dropout import dropout
from zoo.layers.normalisation import layer_norm
from zoo.layers.packing import Packing, pool
from zoo.layers.transformer import Transformer
from zoo.layers.variables import Initializer, compute_dtype, glorot, variable


@dataclasses.dataclass(frozen=True)
class BertSizes:
    layers: int
    hidden_size: int
    heads: int
    intermediate_size: int
    segments: int = 2  # 0 for no table of them
    activation: str = "gelu"
    epsilon: float = 1e-12


@dataclasses.dataclass(frozen=True)
class Encoded:
    tokens: tf.Tensor  # [N, hidden], packed; with `first_only`, [B, hidden]
    packing: Packing
    word_table: tf.Variable  # [pieces, hidden]
    pooling: str = "mean"

    def padded(self) -> tf.Tensor:
        return self.packing.unpack(self.tokens)

    def pooled(self, length: tf.Tensor) -> tf.Tensor:
        """[B, hidden]: the tokens' mean, unless a sentence encoder states another way."""
        if self.pooling == "cls":
            return self.padded()[:, 0]
        real = self.tokens
        if self.packing.keeps_padding:
            real = tf.boolean_mask(self.padded(), self.packing.present)
        return pool(real, length, "max" if self.pooling == "max" else "mean")

    def sentence_embedding(self, length: tf.Tensor) -> tf.Tensor:
        """[B, hidden], at unit length (Reimers and Gurevych, 2019)."""
        return tf.math.l2_normalize(self.pooled(length), axis=1)


class Bert(Backbone, name="bert"):
    reads, scope, prefix = "whole texts", "bert", "bert"
    pooler_activation = staticmethod(tf.tanh)
    head_initializer: Initializer = staticmethod(glorot)  # of a new pooler and logits
    drops_attended = True
    block_name = "encoder.layer"
    part_names: ClassVar[Mapping[str, str]] = {
        "attention/qkv": "attention.self.query attention.self.key attention.self.value",
        "attention/output": "attention.output.dense",
        "attention/norm": "attention.output.LayerNorm",
        "feed_forward/intermediate": "intermediate.dense",
        "feed_forward/output": "output.dense",
        "feed_forward/norm": "output.LayerNorm",
    }

    def __init__(self, model: PretrainedModel) -> None:
        super().__init__(model)
        model.choice("position_embedding_type", "absolute")
        model.choice("is_decoder", False)
        self.sizes = self.read_sizes(model)
        self.blocks = self.sizes.layers

    def read_sizes(self, model: PretrainedModel) -> BertSizes:
        self.hidden_size = model.setting("hidden_size", 768)
        return BertSizes(
            model.setting("num_hidden_layers", 12),
            self.hidden_size,
            self.heads("num_attention_heads", 12),
            model.setting("intermediate_size", 3072),
            model.setting("type_vocab_size", 2),
            self.activation("hidden_act"),
            model.setting("layer_norm_eps", 1e-12),
        )

    def sources(self) -> WeightSources:
        found = norm("bert/embeddings/norm", "embeddings.LayerNorm")
        for ours, theirs in (
            ("words", "word"),
            ("positions", "position"),
            ("segments", "token_type"),
        ):
            found |= table(f"bert/embeddings/{ours}", f"embeddings.{theirs}_embeddings")
        return found | self.sources_of_blocks() | self.sources_of_heads()

    def sources_of_heads(self) -> WeightSources:
        return {
            **linear("pooler", "pooler.dense"),
            **linear("masked/transform", "cls.predictions.transform.dense"),
            **norm("masked/norm", "cls.predictions.transform.LayerNorm"),
            "masked/bias": WeightSource(("cls.predictions.bias",)),
        }

    def positions(self, ids: tf.Tensor, packing: Packing) -> tf.Tensor:
        """[N]: each token's row in the table of positions."""
        return packing.positions()

    def position_count(self, known: PieceVocabulary) -> int:
        return int(self.model.setting("max_position_embeddings", known.positions))

    def attention_bias(self, packing: Packing) -> tf.Tensor | None:
        return None

    def encode(
        self,
        ids: tf.Tensor,
        length: tf.Tensor,
        known: PieceVocabulary,
        hparams: TuningHParams,
        training: bool,
        segments: tf.Tensor | None = None,
        *,
        attention_dropout: float = 0.0,
        first_only: bool = False,
    ) -> Encoded:
        """From the pieces' ids [B, T]. With `first_only`, the last layer runs on [CLS] alone."""
        sizes, packing = self.sizes, Packing.of(ids, length)
        if segments is None or sizes.segments < 2 or not known.has_segments:
            segments = tf.zeros_like(ids)
        lookups = {
            "words": (packing.pack(ids), known.vocab_size),
            "positions": (self.positions(ids, packing), self.position_count(known)),
            "segments": (packing.pack(segments), sizes.segments),
        }
        stack = Transformer(
            layers=sizes.layers,
            heads=sizes.heads,
            intermediate_size=sizes.intermediate_size,
            activation=sizes.activation,
            epsilon=sizes.epsilon,
            attention_dropout=attention_dropout,
            drops_attended=self.drops_attended,
        )
        with self.variables(hparams, training), tf.compat.v1.variable_scope(self.scope):
            with tf.compat.v1.variable_scope("embeddings"):
                tables = {
                    name: variable(f"{name}/table", (entries, sizes.hidden_size), SMALL)
                    for name, (_, entries) in lookups.items()
                    if entries
                }
                first, *others = (tf.gather(tables[name], lookups[name][0]) for name in tables)
                x = layer_norm(sum(others, first), sizes.epsilon, "norm")
                x = tf.cast(x, compute_dtype(hparams, training))
                x = dropout(
                    x, hparams.dropout, training and not self.frozen_blocks(hparams), "norm"
                )
            bias = self.attention_bias(packing)
            x = self.tuned(stack, hparams)(x, packing, training, first_only=first_only, bias=bias)
        return Encoded(x, packing, tables["words"], self.model.pooling or "mean")


class OwnBert(Bert):
    """A new encoder of given sizes. Before format 6, a run kept a checkpoint under our names."""

    def __init__(self, sizes: BertSizes) -> None:
        Backbone.__init__(self, PretrainedModel("", None, {}))
        self.sizes, self.blocks, self.hidden_size = sizes, sizes.layers, sizes.hidden_size

    def sources(self) -> WeightSources:
        return {name: WeightSource((name,)) for name in super().sources()}
