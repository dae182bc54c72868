"""InfoGAN (Chen et al., 2016): a generator whose codes can be read back from its images.

The discriminator and Q, which reads the codes, share all but their last layers.
"""

import dataclasses
import math

import tensorflow as tf

from input_fns.features.image import Image
from input_fns.schema import DataSpec, Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import Tensors
from input_fns.targets.codes import Codes
from zoo.backbones.backbone import at_own_rate
from zoo.bridge.estimator import ModeKeys
from zoo.heads.codes import DISCRIMINATOR, GENERATOR, Adversaries, CodeHParams
from zoo.heads.head import DRAW
from zoo.heads.model_fn import with_head
from zoo.hparams import Decay
from zoo.hparams.space import Space, around, of_the_update
from zoo.hparams.validation import Quantity, Size
from zoo.layers.dense import dense
from zoo.layers.normalisation import batch_norm
from zoo.layers.variables import constant, glorot, variable
from zoo.models import Model


@dataclasses.dataclass(frozen=True, kw_only=True)
class InfoGanHParams(CodeHParams):
    filters: Size = 32  # next to the image; the layer beyond has twice as many
    hidden_size: Size = 256
    generator_learning_rate: Quantity = 1e-3  # `learning_rate` is the discriminator's and Q's
    image_size: Size | None = None  # None: the images' own, with the longer side at most 64

    batch_size: int = 128
    learning_rate: float = 1e-3
    beta1: float = 0.5
    lr_decay: Decay = "cosine"
    clip_threshold: float = 100.0
    ema_decay: float = 0.99
    default_epochs: float = 12.0
    min_steps: int = 2000

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_batch_statistics(True)

    def for_examples(self, examples: int) -> "InfoGanHParams":
        return at_own_rate(super().for_examples(examples), GENERATOR, self.generator_learning_rate)


def generator(
    latent: tf.Tensor, shape: tuple[int, int, int], hparams: InfoGanHParams, training: bool
) -> tf.Tensor:
    """[B, noise and codes] -> [B, H, W, C], from 0 to 1."""
    (height, width, channels), filters = shape, hparams.filters

    def normalised(x: tf.Tensor, units: int, name: str) -> tf.Tensor:
        return tf.nn.relu(batch_norm(tf.reshape(x, [-1, units]), training, name))

    def doubled(x: tf.Tensor, scale: int, outputs: int, name: str) -> tf.Tensor:
        """To 1 / scale of the image's size, from rows that are the pixels of half of that."""
        before, after = ([math.ceil(n / s) for n in (height, width)] for s in (2 * scale, scale))
        kernel = variable(f"{name}/kernel", [4, 4, outputs, x.shape[1]], glorot)
        x = tf.reshape(x, [-1, *before, x.shape[1]])
        return tf.nn.conv2d_transpose(x, kernel, [tf.shape(x)[0], *after, outputs], strides=2)

    x = dense(latent, hparams.hidden_size, "dense1", bias=False)
    x = normalised(x, hparams.hidden_size, "norm1")
    x = dense(x, math.ceil(height / 4) * math.ceil(width / 4) * 2 * filters, "dense2", bias=False)
    x = normalised(
        doubled(normalised(x, 2 * filters, "norm2"), 2, filters, "up1"), filters, "norm3"
    )
    x = doubled(x, 1, channels, "up2") + variable("up2/bias", [channels], constant(0.0))
    return tf.reshape(tf.sigmoid(x), [-1, *shape])


def discriminator(images: tf.Tensor, hparams: InfoGanHParams) -> list[tf.Tensor]:
    """The logit of being real [B, 1], those of the categories, and the continuous codes."""
    x = 2 * images - 1
    for name, filters in (("conv1", hparams.filters), ("conv2", 2 * hparams.filters)):
        kernel = variable(f"{name}/kernel", [4, 4, x.shape[-1], filters], glorot)
        bias = variable(f"{name}/bias", [filters], constant(0.0))
        x = tf.nn.leaky_relu(tf.nn.bias_add(tf.nn.conv2d(x, kernel, 2, "SAME"), bias), 0.1)
    x = tf.reshape(x, [-1, x.shape[1:].num_elements()])
    x = tf.nn.leaky_relu(dense(x, hparams.hidden_size, "dense"), 0.1)
    q = tf.nn.leaky_relu(dense(x, hparams.hidden_size // 2 or 1, "q"), 0.1)
    sizes = [hparams.categories, hparams.continuous_codes]
    return [dense(x, 1, "real"), *tf.split(dense(q, sum(sizes), "logits"), sizes, axis=1)]


def network(features: Tensors, schema: Schema, hparams: InfoGanHParams, mode: str) -> Adversaries:
    shape, reuse = schema.feature(Image).shape, tf.compat.v1.AUTO_REUSE

    def draw(latent: tf.Tensor) -> tf.Tensor:
        with tf.compat.v1.variable_scope(GENERATOR, reuse=reuse):
            return generator(latent, shape, hparams, mode == ModeKeys.TRAIN)

    def judge(images: tf.Tensor) -> list[tf.Tensor]:
        with tf.compat.v1.variable_scope(DISCRIMINATOR, reuse=reuse):
            return discriminator(images, hparams)

    return Adversaries(features["image"], draw, judge)


def search_space(layout: Layout, hparams: InfoGanHParams) -> Space:
    rate = around(hparams.generator_learning_rate, 3)
    return {**of_the_update(hparams), "generator_learning_rate": rate}


DATA = DataSpec((Image,), Codes, at_most=1)
model_fn = with_head(network, DATA)

MODEL = Model(
    summary="images without labels; it finds categories, and draws new images",
    model_fn=model_fn,
    hparams=InfoGanHParams,
    hparams_sets={
        "tiny": {"filters": 8, "hidden_size": 64, "noise_size": 8, "batch_size": 64,
                 "learning_rate": 5e-3, "generator_learning_rate": 5e-3, "lr_decay": "constant",
                 "ema_decay": 0.9, "min_steps": 500},
    },
    search_space=search_space,
    data=DATA,
    default_data="tfds:mnist",
    offline_data="sample:digits",
    is_specialist=True,
    convolutions=True,
    signatures=(DRAW,),
)  # fmt: skip
