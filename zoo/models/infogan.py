"""InfoGAN (Chen et al., 2016): a generator whose codes can be read back from its images.

The discriminator and Q, which reads the codes, share their convolutions.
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
from zoo.heads.codes import DISCRIMINATOR, GENERATOR, Adversaries, CodeHParams, Verdict
from zoo.heads.head import DRAW
from zoo.heads.model_fn import with_head
from zoo.hparams import Decay
from zoo.hparams.space import Space, around, of_the_update
from zoo.hparams.validation import Quantity, Size
from zoo.layers.dense import dense
from zoo.layers.dropout import dropout
from zoo.layers.normalisation import batch_norm
from zoo.layers.variables import constant, glorot, variable
from zoo.models import Model

_EMBEDDING_SIZE = 32


@dataclasses.dataclass(frozen=True, kw_only=True)
class InfoGanHParams(CodeHParams):
    filters: Size = 32  # next to the image; the layer beyond has twice as many
    hidden_size: Size = 256
    generator_learning_rate: Quantity = 2e-3  # `learning_rate` is the discriminator's and Q's
    image_size: Size | None = None  # None: the images' own, with the longer side at most 64

    batch_size: int = 64
    learning_rate: float = 2e-3
    beta1: float = 0.5
    lr_decay: Decay = "cosine"
    clip_threshold: float = 100.0
    ema_decay: float = 0.99
    dropout: float = 0.5
    default_epochs: float = 5.0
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

    def normalised(x: tf.Tensor, name: str) -> tf.Tensor:
        return tf.nn.relu(batch_norm(tf.reshape(x, [-1, x.shape[-1]]), training, name))

    def doubled(x: tf.Tensor, scale: int, outputs: int, name: str) -> tf.Tensor:
        """To 1 / scale of the image's size, from rows that are the pixels of half of that."""
        before, after = ([math.ceil(n / s) for n in (height, width)] for s in (2 * scale, scale))
        kernel = variable(f"{name}/kernel", [4, 4, outputs, x.shape[1]], glorot)
        x = tf.reshape(x, [-1, *before, x.shape[1]])
        y = tf.nn.conv2d_transpose(x, kernel, [tf.shape(x)[0], *after, outputs], strides=2)
        return tf.ensure_shape(y, [None, *after, outputs])

    x = normalised(dense(latent, hparams.hidden_size, "dense1", bias=False), "norm1")
    x = dense(x, math.ceil(height / 4) * math.ceil(width / 4) * 2 * filters, "dense2", bias=False)
    # Each place is normalised by itself, so that no constant picture can drown the noise.
    x = tf.reshape(normalised(x, "norm2"), [-1, 2 * filters])
    x = normalised(doubled(x, 2, filters, "up1"), "norm3")
    x = doubled(x, 1, channels, "up2") + variable("up2/bias", [channels], constant(0.0))
    return tf.reshape(tf.sigmoid(x), [-1, *shape])


def discriminator(
    images: tf.Tensor, hparams: InfoGanHParams, training: bool, of_real: Tensors
) -> tuple[Verdict, Tensors]:
    """It also gives the inputs of its batch norms.

    Those `of_real` images normalise any others, or it could not see what a whole batch gets wrong.
    """
    inputs: Tensors = {}

    def normalised(x: tf.Tensor, name: str) -> tf.Tensor:
        inputs[name] = tf.reshape(x, [-1, x.shape[-1]])
        return tf.nn.leaky_relu(batch_norm(inputs[name], training, name, of_real.get(name)), 0.1)

    def halved(x: tf.Tensor, filters: int, name: str) -> tf.Tensor:
        kernel = variable(f"{name}/kernel", [4, 4, x.shape[-1], filters], glorot)
        return tf.nn.conv2d(x, kernel, 2, "SAME")

    x = halved(2 * images - 1, hparams.filters, "conv1")
    x = tf.nn.bias_add(x, variable("conv1/bias", [hparams.filters], constant(0.0)))
    x = halved(tf.nn.leaky_relu(x, 0.1), 2 * hparams.filters, "conv2")
    x = tf.reshape(normalised(x, "norm1"), [-1, x.shape[1:].num_elements()])
    q = normalised(dense(x, hparams.hidden_size, "dense", bias=False), "norm2")
    q = normalised(dense(q, hparams.hidden_size // 2 or 1, "q", bias=False), "norm3")
    x = dropout(x, hparams.dropout, training, "generated" if of_real else "real")
    sizes = [hparams.categories, hparams.continuous_codes, hparams.noise_size, _EMBEDDING_SIZE]
    codes = tf.split(dense(q, sum(sizes), "logits"), sizes, axis=1)
    return Verdict(dense(x, 1, "real"), *codes), inputs


def network(features: Tensors, schema: Schema, hparams: InfoGanHParams, mode: str) -> Adversaries:
    shape, reuse = schema.feature(Image).shape, tf.compat.v1.AUTO_REUSE

    def draw(latent: tf.Tensor) -> tf.Tensor:
        with tf.compat.v1.variable_scope(GENERATOR, reuse=reuse):
            return generator(latent, shape, hparams, mode == ModeKeys.TRAIN)

    def judge(images: tf.Tensor, of_real: Tensors) -> tuple[Verdict, Tensors]:
        with tf.compat.v1.variable_scope(DISCRIMINATOR, reuse=reuse):
            return discriminator(images, hparams, mode == ModeKeys.TRAIN, of_real)

    verdict, of_real = judge(features["image"], {})
    return Adversaries(features["image"], verdict, draw, lambda images: judge(images, of_real)[0])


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
        "tiny": {"filters": 8, "hidden_size": 64, "noise_size": 4,
                 "learning_rate": 5e-3, "generator_learning_rate": 5e-3, "lr_decay": "constant",
                 "ema_decay": 0.9, "min_steps": 500},
    },
    search_space=search_space,
    data=DATA,
    default_data="tfds:mnist",
    offline_data="sample:digits",
    is_specialist=True,
    convolutions=True,
    parallel_ops=True,
    signatures=(DRAW,),
)  # fmt: skip
