"""The classic MNIST network: two convolutions with pooling, a dense layer, dropout."""

import dataclasses
from typing import Literal

import tensorflow as tf

from input_fns.features.image import Image
from input_fns.schema import DataSpec, Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import Tensors
from zoo.bridge.estimator import ModeKeys
from zoo.heads.head import Hidden
from zoo.heads.model_fn import with_head
from zoo.hparams import Decay
from zoo.hparams.space import Range, Space, multiples, of_the_update
from zoo.hparams.validation import Size
from zoo.layers.activation import relu
from zoo.layers.augmentation import AugmentationHParams
from zoo.layers.convolution import pooled_convolution
from zoo.layers.hidden import hidden_layers
from zoo.layers.variables import compute_dtype
from zoo.models import Model


@dataclasses.dataclass(frozen=True, kw_only=True)
class MnistCnnHParams(AugmentationHParams):
    filters: tuple[Size, ...] = (32, 64)
    kernel_size: Size = 5
    pool_size: Size = 2
    hidden: tuple[Size, ...] = (1024,)
    image_size: Size | None = None  # None: the images' own, with the longer side at most 64
    channels: Literal[1, 3] | None = None  # None: 1 if every training image is grey

    batch_size: int = 128
    learning_rate: float = 2e-3
    lr_decay: Decay = "exponential"
    ema_decay: float = 0.998
    dropout: float = 0.4
    label_smoothing: float = 0.1
    default_epochs: float = 7.0

    def for_examples(self, examples: int) -> "MnistCnnHParams":
        """The default decay goes by the data and not by the run's length, so a run can extend."""
        hparams = super().for_examples(examples)
        if self.lr_decay != "exponential" or self.decay_steps or self.decay_epochs:
            return hparams
        usual_run = round(self.default_epochs * (hparams.steps_per_epoch or 0))
        return dataclasses.replace(hparams, decay_steps=max(3000, usual_run))


def network(features: Tensors, schema: Schema, hparams: MnistCnnHParams, mode: str) -> Hidden:
    images, training = features["image"], mode == ModeKeys.TRAIN
    images = hparams.augmented(images) if training else images
    x = tf.cast(images, compute_dtype(hparams, training))  # [B, H, W, C]
    # Without dropout, replicas and micro-batches must stay within rounding of one whole batch.
    is_noisy = hparams.dropout > 0
    is_free = hparams.optimizer != "kfac"  # which knows only a plain convolution
    for number, filters in enumerate(hparams.filters, start=1):
        name, sizes = f"conv{number}", (filters, hparams.kernel_size, hparams.pool_size)
        faster = {"is_first": is_free and number == 1, "coarse": is_free and is_noisy}
        x = pooled_convolution(x, *sizes, training, name, **faster)
        x = relu(x, name)  # it commutes with pooling, which leaves it a quarter of the values
    x = tf.reshape(x, [-1, x.shape[1:].num_elements()])
    return Hidden(hidden_layers(x, hparams.hidden, hparams, training))


def search_space(layout: Layout, hparams: MnistCnnHParams) -> Space:
    return {
        **of_the_update(hparams),
        "dropout": Range(0.1, 0.6),
        "filters": multiples(hparams.filters, 0.5, 1, 1.5),
        "hidden": multiples(hparams.hidden, 0.25, 0.5, 1),
        "augment": [False, True],
    }


DATA = DataSpec((Image,), at_most=1)
model_fn = with_head(network, DATA)

MODEL = Model(
    summary="images: IDX files, or one folder for each class",
    model_fn=model_fn,
    network=network,
    hparams=MnistCnnHParams,
    hparams_sets={
        "tiny": {"filters": [8, 16], "hidden": [64]},
        "photos": {"filters": [32, 64, 128], "kernel_size": 3, "hidden": [256], "augment": True,
                   "flip": True, "default_epochs": 30},
    },
    search_space=search_space,
    data=DATA,
    default_for=("small images",),
    default_data="tfds:mnist",
    offline_data="sample:digits",
    convolutions=True,
    static_shapes=True,
    xla_lacks={"augment": "image transform"},
)  # fmt: skip
