"""Photos through a pretrained backbone, frozen or fine-tuned, and a small network on top of it."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

import tensorflow as tf

from input_fns.features.photo import Photo
from input_fns.pretrained.description import PretrainedModel
from input_fns.schema import DataSpec, Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import VECTORS, Tensors
from zoo.backbones.backbone import PROBE, Backbone, Blocks, TuningHParams, at_own_rate
from zoo.backbones.image_backbone import ImageBackbone
from zoo.base.errors import ZooError
from zoo.bridge.estimator import ModeKeys
from zoo.heads.head import EMBED, Head, Hidden
from zoo.heads.model_fn import with_head
from zoo.hparams import Decay, Optimizer
from zoo.hparams.space import Range, Space, around, multiples, of_the_update
from zoo.hparams.validation import NotNegative, Size
from zoo.layers.augmentation import AugmentationHParams
from zoo.layers.frozen import from_cache, probe
from zoo.layers.variables import compute_dtype
from zoo.models import Model

# Its own 224 pixels take a third longer, and 168 score nearly a point less.
_DEFAULT = {"pretrained": "facebook/dinov2-small", "image_size": 196}
_SMALL_RESNET = {
    "layer_type": "basic",
    "embedding_size": 32,
    "hidden_sizes": [32, 64],
    "depths": [1, 1],
}
_WITHOUT_CHECKPOINT = PretrainedModel("null", None, {"model_type": "resnet", **_SMALL_RESNET})

_TINY: dict[str, Any] = {
    "pretrained": None,
    "image_size": 24,
    "hidden": [],
    "augment": False,
    "learning_rate": 3e-3,
    "lr_decay": "constant",
    "warmup_fraction": None,
    "dropout": 0.0,
    "ema_decay": 0.9,
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class VisionHParams(TuningHParams, AugmentationHParams):
    tune_blocks: Blocks = 0
    image_size: Size | None = None  # None: the checkpoint's own
    resize: Literal["crop", "stretch"] | None = None  # likewise
    hidden: tuple[Size, ...] = (256,)  # between the backbone and the logits
    backbone_learning_rate: NotNegative | None = None  # None: by its size

    flip: bool = True

    batch_size: int = 32
    optimizer: Optimizer = "adamw"
    lr_decay: Decay = "cosine"
    warmup_fraction: float | None = 0.1
    clip_threshold: float = 1.0
    dropout: float = 0.2
    default_epochs: float = 3.0
    min_steps: int = 100

    def defaults_with(self, backbone: Backbone | None) -> Mapping[str, Any]:
        if backbone is None:
            return {
                "image_size": None,
                "tune_blocks": "all",
                "augment": True,
                "default_epochs": 30.0,
            }
        if self.is_frozen and not self.lora_rank:
            if self.augment:
                raise ZooError(
                    "a frozen backbone sees each photo once, so augment needs tune_blocks"
                )
            return PROBE
        # The layers on top must learn much faster than the blocks, or they would hold those back.
        rate = backbone.learning_rate(self) / 4
        return {"tune_blocks": "all", "augment": True, "backbone_learning_rate": rate}

    def for_examples(self, examples: int) -> "VisionHParams":
        return at_own_rate(
            super().for_examples(examples), Backbone.scope, self.backbone_learning_rate
        )


def defaults_for(layout: Layout, hparams: VisionHParams) -> Mapping[str, Any]:
    return {} if hparams.pretrained else _DEFAULT


def network(features: Tensors, schema: Schema, hparams: VisionHParams, mode: str) -> Hidden:
    training, photo, images = mode == ModeKeys.TRAIN, schema.feature(Photo), features["image"]
    backbone = ImageBackbone.of(photo.pretrained or _WITHOUT_CHECKPOINT).with_weights_of(photo)
    images = hparams.augmented(images) if training else images
    if VECTORS in features and not training:  # only a graph that is saved needs the backbone
        vectors = backbone.pool(tf.zeros([0, 1, backbone.hidden_size]))
    else:
        vectors = backbone(tf.cast(images, compute_dtype(hparams, training)), hparams, training)
    x, classifier = from_cache(features, vectors), backbone.classifier(training)  # [B, size]
    embedding = tf.math.l2_normalize(x, axis=1) if mode == ModeKeys.PREDICT else None
    if not Head.of(schema).outputs_in(classifier):
        x = probe(x, hparams.hidden, hparams, training)
    return Hidden(x, embedding=embedding, classifier=classifier, frozen=vectors)


def search_space(layout: Layout, hparams: VisionHParams) -> Space:
    """Nothing that changes what a frozen backbone gives, so its vectors are computed once."""
    return {
        **of_the_update(hparams),
        "dropout": Range(0.0, 0.5),
        "hidden": multiples(hparams.hidden, 0.5, 1, 2),
        "backbone_learning_rate": around(hparams.backbone_learning_rate, 3),
    }


DATA = DataSpec((Photo,), at_most=1)
model_fn = with_head(network, DATA)

MODEL = Model(
    summary="photos, from a pretrained backbone",
    model_fn=model_fn,
    network=network,
    backbone=ImageBackbone,
    keeps_classifier=lambda schema, hparams: True,
    hparams=VisionHParams,
    hparams_sets={"tiny": _TINY},
    defaults_for=defaults_for,
    search_space=search_space,
    data=DATA,
    default_for=("photos",),
    fine_tunes_on=("small images", "photos"),
    default_data="tfds:beans",
    offline_data="sample:digits",
    convolutions=True,
    overfits_quickly=True,
    static_shapes=True,
    xla_lacks={"augment": "image transform"},
    signatures=(EMBED,),
)
