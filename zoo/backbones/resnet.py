"""ResNet (He et al., 2016). Batch norm keeps the checkpoint's statistics, in training too."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import tensorflow as tf

from hooks import signals
from input_fns.pretrained.description import PretrainedModel
from zoo.backbones.backbone import TuningHParams
from zoo.backbones.image_backbone import ImageBackbone
from zoo.backbones.weight_sources import WeightSource, WeightSources, norm
from zoo.base.errors import ZooError
from zoo.layers.variables import constant, normal, variable

_EPSILON = 1e-5


class _Convolution(NamedTuple):
    filters: int
    size: int
    stride: int = 1


class _Block(NamedTuple):
    name: str  # in Hugging Face's checkpoint
    branch: list[_Convolution]
    shortcut: _Convolution | None


class ResNet(ImageBackbone, name="resnet"):
    prefix, last_layer = "resnet", "classifier.1"

    def __init__(self, model: PretrainedModel) -> None:
        super().__init__(model)
        model.choice("hidden_act", "relu")
        model.choice("num_channels", 3)
        self.stem = _Convolution(model.setting("embedding_size", 64), 7, 2)
        self.layout = list(self._blocks(model))
        self.blocks, self.hidden_size = len(self.layout), self.layout[-1].branch[-1].filters

    def _blocks(self, model: PretrainedModel) -> Iterator[_Block]:
        is_basic = model.choice("layer_type", "bottleneck", "basic") == "basic"
        strides_early = model.choice("downsample_in_bottleneck", False, True)
        widths = model.config.get("hidden_sizes", [256, 512, 1024, 2048])
        before, depths = self.stem.filters, model.config.get("depths", [3, 4, 6, 3])
        for stage, (width, depth) in enumerate(zip(widths, depths, strict=False)):
            halves = stage or model.choice("downsample_in_first_stage", False, True)
            for index in range(depth):
                stride = 2 if halves and not index else 1
                first, second = (stride, 1) if is_basic or strides_early else (1, stride)
                branch = [(width // 4, 1, first), (width // 4, 3, second), (width, 1)]
                branch = [(width, 3, first), (width, 3)] if is_basic else branch
                yield _Block(
                    f"encoder.stages.{stage}.layers.{index}",
                    [_Convolution(*one) for one in branch],
                    _Convolution(width, 1, stride) if (before, stride) != (width, 1) else None,
                )
                before = width

    def size(self) -> int:
        parts = (one for block in self.layout for one in block.branch)
        return sum((one.filters * one.size) ** 2 for one in parts) // 2

    def sources(self) -> WeightSources:
        names = {"embeddings": "embedder.embedder"}
        for number, block in enumerate(self.layout, start=1):
            names[f"layer{number}/shortcut"] = f"{block.name}.shortcut"
            for index in range(len(block.branch)):
                names[f"layer{number}/conv{index + 1}"] = f"{block.name}.layer.{index}"
        found: WeightSources = {}
        for ours, theirs in names.items():
            statistics = {"moving_mean": "running_mean", "moving_variance": "running_var"}
            found |= norm(f"backbone/{ours}", f"{theirs}.normalization", **statistics)
            found[f"backbone/{ours}/kernel"] = WeightSource(
                (f"{theirs}.convolution.weight",), lambda x: tf.transpose(x, [2, 3, 1, 0])
            )
        return found

    def hidden_states(self, images: tf.Tensor, hparams: TuningHParams, training: bool) -> tf.Tensor:
        if hparams.lora_rank:
            raise ZooError("lora_rank is for Transformers; tune a ResNet with tune_blocks")
        x = tf.nn.relu(_convolve(images, self.stem, "embeddings"))
        x = tf.nn.max_pool2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), 3, 2, "VALID")
        for number, block in enumerate(self.layout, start=1):
            with tf.compat.v1.variable_scope(f"layer{number}") as scope:
                y = x
                for index, one in enumerate(block.branch, start=1):
                    y = _convolve(y if index == 1 else tf.nn.relu(y), one, f"conv{index}")
                x = tf.nn.relu(
                    y + (_convolve(x, block.shortcut, "shortcut") if block.shortcut else x)
                )
                if number > self.frozen_blocks(hparams):
                    signals.record_activation(scope.name, x)
        return tf.reshape(x, [-1, x.shape[1] * x.shape[2], self.hidden_size])

    def pool(self, states: tf.Tensor) -> tf.Tensor:
        return tf.reduce_mean(states, axis=1)


def _convolve(x: tf.Tensor, layer: _Convolution, name: str) -> tf.Tensor:
    """A convolution, with its batch norm folded into it."""
    shape, each = [layer.size, layer.size, x.shape[-1], layer.filters], [layer.filters]
    with tf.compat.v1.variable_scope(name):
        kernel = variable("kernel", shape, normal(math.prod(shape[:3]) ** -0.5))
        scale, offset = (
            variable("scale", each, constant(1.0)),
            variable("offset", each, constant(0.0)),
        )
        mean = variable("moving_mean", each, constant(0.0), trainable=False)
        variance = variable("moving_variance", each, constant(1.0), trainable=False)
    factor, margin = scale * tf.math.rsqrt(variance + _EPSILON), [layer.size // 2] * 2
    padding = [[0, 0], margin, margin, [0, 0]]
    y = tf.nn.conv2d(x, tf.cast(kernel * factor, x.dtype), layer.stride, padding)
    return tf.nn.bias_add(y, tf.cast(offset - mean * factor, x.dtype))
