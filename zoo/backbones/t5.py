"""T5 (Raffel et al., 2020) and its gated successors: an encoder and a decoder of text.

The blocks are numbered through both, so the last ones are the decoder's.
"""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from input_fns.pretrained.description import PretrainedModel
from zoo.backbones.backbone import Backbone, TuningHParams
from zoo.backbones.weight_sources import WeightSource, WeightSources, as_it_is, linear, table
from zoo.kernels.product import matmul
from zoo.layers.attention import SMALL
from zoo.layers.dense import dense
from zoo.layers.dropout import dropout
from zoo.layers.transformer import ACTIVATIONS
from zoo.layers.variables import constant, variable

_ABSENT = -1e9

Past = list[tf.Tensor]  # for each block of the decoder, keys and values [B, 2, heads, T, size]


class T5(Backbone, name="t5"):
    reads, prefix = "a text and writes another", "t5"

    def __init__(self, model: PretrainedModel) -> None:
        super().__init__(model)
        self.hidden_size, self.encoder_blocks = model.setting("d_model", 512), _depth(model, "")
        self.blocks = self.encoder_blocks + _depth(model, "decoder_")
        self.is_gated = model.choice("feed_forward_proj", "relu", "gated-gelu") != "relu"
        ties = model.config.get("tie_word_embeddings", True)
        self.is_tied = bool(model.config.get("scale_decoder_outputs", ties))

    def sources(self) -> WeightSources:
        found = table("backbone/words", "shared")
        if not self.is_tied:
            own = "lm_head.weight" if "lm_head.weight" in self._stored else "shared.weight"
            found["backbone/norm/logits/table"] = WeightSource((own,))
        for side, ours in (("encoder", "encoder_norm"), ("decoder", "norm")):
            distances = f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias"
            found |= table(f"backbone/{side}_distances", distances)
            found |= as_it_is(f"backbone/{ours}", f"{side}.final_layer_norm", scale="weight")
        for block in range(self.blocks):
            found |= self._sources_of_block(block)
        return found

    def _sources_of_block(self, block: int) -> WeightSources:
        attention = {"query": ["q"], "keys": ["k", "v"], "output": ["o"]}
        wide = {"intermediate": ["wi_0", "wi_1"] if self.is_gated else ["wi"], "output": ["wo"]}
        parts = [
            ("attention", "SelfAttention", attention),
            ("feed_forward", "DenseReluDense", wide),
        ]
        theirs, found = f"encoder.block.{block}", WeightSources()
        if block >= self.encoder_blocks:
            theirs = f"decoder.block.{block - self.encoder_blocks}"
            parts.insert(1, ("source", "EncDecAttention", attention))
        for number, (part, module, kernels) in enumerate(parts):
            ours, layer = f"backbone/layer{block + 1}/{part}", f"{theirs}.layer.{number}"
            found |= as_it_is(f"{ours}/norm", f"{layer}.layer_norm", scale="weight")
            for name, each in kernels.items():
                found |= linear(f"{ours}/{name}", *(f"{layer}.{module}.{one}" for one in each))
        return found

    def learning_rate(self, hparams: TuningHParams) -> float:
        """It was trained with larger steps than the encoders were."""
        return float(f"{6 * super().learning_rate(hparams):.2g}")


def _depth(model: PretrainedModel, side: str) -> int:
    return int(model.setting(f"num_{side}layers", model.setting("num_layers", 6)))


@dataclasses.dataclass(frozen=True)
class T5Network:
    t5: T5
    hparams: TuningHParams
    training: bool

    def encode(self, ids: tf.Tensor, present: tf.Tensor) -> Past:
        """[B, S] -> the source's keys and values, as the decoder's blocks see them."""
        places, first = tf.range(tf.shape(ids)[1]), self.t5.encoder_blocks
        with self._scope(""):
            x = self._dropped(tf.gather(self._words(), ids), "source")
            bias = self._distances("encoder", places - places[:, tf.newaxis]) + _masking(present)
        for block in range(first):
            x = self._attend(x, block, "attention", bias)[0]
            x = self._feed_forward(x, block)
        with self._scope(""):
            x = self._dropped(self._norm(x, "encoder_norm"), "encoded")
        memory = []
        for block in range(first, self.t5.blocks):
            with self._scope(f"layer{block + 1}/source"):
                memory.append(self._heads(x, 2, "keys", block))
        return memory

    def decode(
        self, ids: tf.Tensor, memory: Past, present: tf.Tensor, past: Sequence[tf.Tensor]
    ) -> tuple[tf.Tensor, Past]:
        """The next ids [B, T] -> their hidden values [B, T, hidden], and the past with them."""
        known = tf.shape(past[0])[3]
        places = tf.range(known + tf.shape(ids)[1])
        ahead = places - places[known:, tf.newaxis]
        with self._scope(""):
            x = self._dropped(tf.gather(self._words(), ids), "target")
            bias = self._distances("decoder", ahead) + tf.where(ahead > 0, _ABSENT, 0.0)
        later = []
        for block, (source, earlier) in enumerate(zip(memory, past, strict=True)):
            block += self.t5.encoder_blocks
            x, both = self._attend(x, block, "attention", bias, earlier=earlier)
            x = self._attend(x, block, "source", _masking(present), given=source)[0]
            x = self._feed_forward(x, block)
            later.append(both)
        with self._scope(""):
            return self._dropped(self._norm(x, "norm"), "decoded"), later

    def logits(self, x: tf.Tensor) -> tf.Tensor:
        """[N, hidden] -> [N, pieces]."""
        with self._scope(""):
            if self.t5.is_tied:
                return matmul(x * self.t5.hidden_size**-0.5, self._words(), transpose_b=True)
            return matmul(x, self._words("norm/logits"), transpose_b=True)

    @staticmethod
    def no_past(memory: Past) -> Past:
        return [tf.zeros_like(one[:, :, :, :0]) for one in memory]

    @contextlib.contextmanager
    def _scope(self, name: str) -> Iterator[None]:
        whole, reuse = f"{self.t5.scope}/{name}".rstrip("/"), tf.compat.v1.AUTO_REUSE
        with (
            self.t5.variables(self.hparams, self.training),
            tf.compat.v1.variable_scope(whole, reuse=reuse),
        ):
            yield

    def _words(self, name: str = "words") -> tf.Variable:
        shape = [self.t5.model.setting("vocab_size", 32128), self.t5.hidden_size]
        return variable(f"{name}/table", shape, SMALL)

    def _dropped(self, x: tf.Tensor, name: str) -> tf.Tensor:
        return dropout(x, self.hparams.dropout, self.training, name)

    def _norm(self, x: tf.Tensor, name: str) -> tf.Tensor:
        """By the root of the mean square alone."""
        square = tf.reduce_mean(tf.square(x), axis=-1, keepdims=True)
        scale = variable(f"{name}/scale", [self.t5.hidden_size], constant(1.0))
        return x * tf.math.rsqrt(square + self.t5.model.setting("layer_norm_epsilon", 1e-6)) * scale

    def _dense(self, x: tf.Tensor, inputs: int, units: int, name: str, block: int) -> tf.Tensor:
        adapts = self.training and block >= self.t5.frozen_blocks(self.hparams)
        rank = self.hparams.lora_rank * adapts
        y = dense(tf.reshape(x, [-1, inputs]), units, name, bias=False, lora_rank=rank)
        return tf.reshape(y, [tf.shape(x)[0], tf.shape(x)[1], units])

    @functools.cached_property
    def _head_shape(self) -> tuple[int, int]:
        return self.t5.model.setting("num_heads", 8), self.t5.model.setting("d_kv", 64)

    def _heads(self, x: tf.Tensor, parts: int, name: str, block: int) -> tf.Tensor:
        """[B, T, hidden] -> [B, parts, heads, T, size]."""
        heads, size = self._head_shape
        y = self._dense(x, self.t5.hidden_size, parts * heads * size, name, block)
        y = tf.reshape(y, [tf.shape(x)[0], tf.shape(x)[1], parts, heads, size])
        return tf.transpose(y, [0, 2, 3, 1, 4])

    def _attend(
        self,
        x: tf.Tensor,
        block: int,
        name: str,
        bias: tf.Tensor,
        *,
        earlier: tf.Tensor | None = None,
        given: tf.Tensor | None = None,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """To the `given` keys and values, or else to any `earlier` ones and its own."""
        with self._scope(f"layer{block + 1}/{name}"):
            normal = self._norm(x, "norm")
            both = self._heads(normal, 2, "keys", block) if given is None else given
            both = both if earlier is None else tf.concat([earlier, both], axis=3)
            keys, values = tf.unstack(both, 2, axis=1)
            scores = tf.matmul(self._heads(normal, 1, "query", block)[:, 0], keys, transpose_b=True)
            y = tf.matmul(self._dropped(tf.nn.softmax(scores + bias), "weights"), values)
            width = int(np.prod(self._head_shape))
            y = self._dense(
                tf.transpose(y, [0, 2, 1, 3]), width, self.t5.hidden_size, "output", block
            )
            return x + self._dropped(y, "output"), both

    def _feed_forward(self, x: tf.Tensor, block: int) -> tf.Tensor:
        size, wide = self.t5.hidden_size, self.t5.model.setting("d_ff", 2048)
        with self._scope(f"layer{block + 1}/feed_forward"):
            units = wide * (1 + self.t5.is_gated)
            y = self._dense(self._norm(x, "norm"), size, units, "intermediate", block)
            if self.t5.is_gated:
                gate, value = tf.split(y, 2, axis=2)
                y = ACTIVATIONS["gelu_new"](gate) * value
            else:
                y = tf.nn.relu(y)
            y = self._dense(self._dropped(y, "intermediate"), wide, size, "output", block)
            return x + self._dropped(y, "output")

    def _distances(self, side: str, ahead: tf.Tensor) -> tf.Tensor:
        """[T, S] -> [heads, T, S]. Each near distance has a bucket, and far ones share them."""
        count = self.t5.model.setting("relative_attention_num_buckets", 32)
        farthest = self.t5.model.setting("relative_attention_max_distance", 128)
        each_way = count // 2 if side == "encoder" else count
        exact, distances = each_way // 2, np.arange(farthest + 1)
        share = np.log2(np.maximum(distances, 1) / exact) / np.log2(farthest / exact)
        far = np.minimum(exact + share * (each_way - exact), each_way - 1)
        buckets = np.where(distances < exact, distances, far).astype(np.int32)
        rows = tf.gather(buckets, tf.minimum(tf.abs(ahead), farthest))
        rows += tf.where(ahead > 0, count - each_way, 0)
        biases = variable(f"{side}_distances/table", [count, self._head_shape[0]], SMALL)
        return tf.transpose(tf.gather(biases, rows), [2, 0, 1])


def _masking(present: tf.Tensor) -> tf.Tensor:
    return tf.where(present, 0.0, _ABSENT)[:, tf.newaxis, tf.newaxis]
