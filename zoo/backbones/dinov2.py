"""DINOv2 (Oquab et al., 2024): a ViT that learnt without labels, and whose features transfer."""

import dataclasses
from collections.abc import Mapping
from typing import ClassVar

import tensorflow as tf

from input_fns.pretrained.description import PretrainedModel
from zoo.backbones.vit import Vit
from zoo.backbones.weight_sources import WeightSources, as_it_is


class Dinov2(Vit, name="dinov2"):
    prefix = "dinov2"
    part_names: ClassVar[Mapping[str, str]] = {
        **Vit.part_names,
        "attention/norm": "norm1",
        "feed_forward/norm": "norm2",
        "feed_forward/intermediate": "mlp.fc1",
        "feed_forward/output": "mlp.fc2",
    }

    def __init__(self, model: PretrainedModel) -> None:
        usual = {"patch_size": 14, "layer_norm_eps": 1e-6}
        super().__init__(dataclasses.replace(model, config={**usual, **model.config}))
        model.choice("use_swiglu_ffn", False)
        wide = int(self.hidden_size * model.setting("mlp_ratio", 4.0))
        self.stack = dataclasses.replace(self.stack, intermediate_size=wide, layer_scale=True)

    def sources(self) -> WeightSources:
        found = super().sources()
        for index in range(self.blocks):
            for number, part in enumerate(("attention", "feed_forward"), start=1):
                theirs = f"{self.block_name}.{index}.layer_scale{number}"
                found |= as_it_is(f"backbone/layer{index + 1}/{part}", theirs, scale="lambda1")
        return found

    def pool(self, states: tf.Tensor) -> tf.Tensor:
        return tf.concat([states[:, 0], tf.reduce_mean(states[:, 1:], axis=1)], axis=1)
