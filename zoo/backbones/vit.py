"""ViT (Dosovitskiy et al., 2021): a Transformer over an image's patches, and one more token."""

import dataclasses
from collections.abc import Mapping
from typing import ClassVar

import numpy as np
import tensorflow as tf

from input_fns.pretrained.description import PretrainedModel
from zoo.backbones.backbone import TuningHParams
from zoo.backbones.image_backbone import ImageBackbone
from zoo.backbones.weight_sources import WeightSource, WeightSources, norm
from zoo.layers.attention import SMALL
from zoo.layers.dense import dense
from zoo.layers.packing import Packing
from zoo.layers.transformer import Transformer
from zoo.layers.variables import variable

_CUBIC = -0.75  # the parameter of PyTorch's bicubic kernel


class Vit(ImageBackbone, name="vit"):
    prefix, block_name = "vit", "encoder.layer"
    part_names: ClassVar[Mapping[str, str]] = {
        "attention/norm": "layernorm_before",
        "attention/qkv": " ".join(f"attention.attention.{n}" for n in ("query", "key", "value")),
        "attention/output": "attention.output.dense",
        "feed_forward/norm": "layernorm_after",
        "feed_forward/intermediate": "intermediate.dense",
        "feed_forward/output": "output.dense",
    }

    def __init__(self, model: PretrainedModel) -> None:
        super().__init__(model)
        model.choice("qkv_bias", True)
        model.choice("num_channels", 3)
        self.blocks = model.setting("num_hidden_layers", 12)
        self.hidden_size = model.setting("hidden_size", 768)
        self.patch: int = model.setting("patch_size", 16)
        self.grid: int = model.setting("image_size", 224) // self.patch  # that it learnt with
        self.stack = Transformer(
            layers=self.blocks,
            heads=self.heads("num_attention_heads", 12),
            intermediate_size=model.setting("intermediate_size", 3072),
            activation=self.activation("hidden_act"),
            epsilon=model.setting("layer_norm_eps", 1e-12),
            pre_norm=True,
        )

    def sources(self) -> WeightSources:
        def as_matrix(kernel: tf.Tensor) -> tf.Tensor:
            return tf.reshape(tf.transpose(kernel, [2, 3, 1, 0]), [-1, kernel.shape[0]])

        ours, patches = "backbone/embeddings", "embeddings.patch_embeddings.projection"
        return {
            f"{ours}/patches/kernel": WeightSource((f"{patches}.weight",), as_matrix),
            f"{ours}/patches/bias": WeightSource((f"{patches}.bias",)),
            f"{ours}/first": WeightSource(("embeddings.cls_token",), lambda x: x[0]),
            f"{ours}/positions": WeightSource(("embeddings.position_embeddings",), lambda x: x[0]),
            **norm("backbone/norm", "layernorm"),
            **self.sources_of_blocks(),
        }

    def hidden_states(self, images: tf.Tensor, hparams: TuningHParams, training: bool) -> tf.Tensor:
        patch, size, grid = self.patch, self.hidden_size, images.shape[1] // self.patch
        if not grid:
            raise self.model.error(f"reads patches of {patch} pixels; raise image_size")
        x = tf.reshape(
            images[:, : grid * patch, : grid * patch], [-1, grid, patch, grid, patch * 3]
        )
        x = tf.reshape(tf.transpose(x, [0, 1, 3, 2, 4]), [-1, patch * patch * 3])
        with tf.compat.v1.variable_scope("embeddings"):
            x = tf.reshape(dense(x, size, "patches"), [-1, grid * grid, size])
            first = variable("first", [1, size], SMALL)
            learnt = variable("positions", [1 + self.grid**2, size], SMALL)
        added = tf.concat([first + learnt[:1], self._resized(learnt[1:], grid)], axis=0)
        x = tf.pad(x, [[0, 0], [1, 0], [0, 0]]) + tf.cast(added, x.dtype)  # [B, 1 + patches, size]
        packing = Packing(images.shape[0] or tf.shape(images)[0], 1 + grid * grid)
        # As in pretraining, the blocks have no dropout.
        stack = dataclasses.replace(self.tuned(self.stack, hparams), dropout=0.0)
        return packing.unpack(stack(packing.pack(x), packing, training))

    def pool(self, states: tf.Tensor) -> tf.Tensor:
        return states[:, 0]

    def _resized(self, positions: tf.Tensor, grid: int) -> tf.Tensor:
        """[learnt patches, size] -> [grid * grid, size], by PyTorch's bicubic interpolation."""
        if grid == self.grid:
            return positions
        centres = (np.arange(grid) + 0.5) * self.grid / grid - 0.5
        taps = np.floor(centres)[:, np.newaxis] + np.arange(-1, 3)
        d = np.abs(taps - centres[:, np.newaxis])
        near, far = ((_CUBIC + 2) * d - _CUBIC - 3) * d**2 + 1, _CUBIC * (d - 1) * (d - 2) ** 2
        chosen = np.eye(self.grid)[np.clip(taps, 0, self.grid - 1).astype(int)]
        weights = np.einsum("ot,oti->oi", np.where(d <= 1, near, far), chosen).astype(np.float32)
        rows = tf.matmul(weights, tf.reshape(positions, [self.grid, -1]))
        both = tf.matmul(weights[np.newaxis], tf.reshape(rows, [grid, self.grid, -1]))
        return tf.reshape(both, [grid * grid, self.hidden_size])
