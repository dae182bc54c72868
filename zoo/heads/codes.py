"""The game between a generator and a discriminator, and the codes that Q finds in an image."""

import base64
import dataclasses
from collections.abc import Callable, Mapping
from typing import Annotated, Any, NamedTuple

import numpy as np
import tensorflow as tf
from annotated_types import Ge, Le

from input_fns.clients.cells import Columns
from input_fns.clients.settings import Step, step
from input_fns.features.feature import Arrays
from input_fns.prepare import Evaluation
from input_fns.sources.images.decode import encode_pngs
from input_fns.store.shards import Tensors
from zoo.display.json_values import to_json
from zoo.display.markup import Markup, render
from zoo.heads import head
from zoo.heads.head import DRAW, Direction, Head, Json, Loss, Predict, Side, Signature
from zoo.hparams.validation import NotNegative, Size
from zoo.layers import portability
from zoo.layers.invariance import (
    InvarianceHParams,
    altered,
    balancing_loss,
    contrastive_loss,
    shared_information,
)
from zoo.layers.randomness import fixed_key, step_key

GENERATOR, DISCRIMINATOR = "generator", "discriminator"  # the scopes of their variables

_GRID_COLUMNS, _MOST_GRID_ROWS = 10, 30
_EVALUATION_DRAWS = 4093  # a prime
_TINY = 1e-8


@dataclasses.dataclass(frozen=True, kw_only=True)
class CodeHParams(InvarianceHParams):
    categories: Annotated[int, Ge(2), Le(1000)] = 10
    continuous_codes: Annotated[int, Ge(1), Le(16)] = 2
    noise_size: Size = 12
    category_weight: NotNegative = 1.0
    continuous_weight: NotNegative = 2.0
    noise_weight: NotNegative = 1.3  # a generator whose noise is read back cannot ignore it


class Verdict(NamedTuple):
    is_real: tf.Tensor  # logits [B, 1]
    categories: tf.Tensor  # logits [B, categories]
    codes: tf.Tensor  # [B, continuous codes]
    noise: tf.Tensor  # [B, noise]
    embedding: tf.Tensor  # [B, size], which only helps it to learn


@dataclasses.dataclass(frozen=True)
class Adversaries:
    images: tf.Tensor  # real ones, [B, H, W, C] from 0 to 1
    verdict: Verdict  # on those
    draw: Callable[[tf.Tensor], tf.Tensor]  # from `_Latent.joined` to images
    judge: Callable[[tf.Tensor], Verdict]  # of other images


class _Latent(NamedTuple):
    noise: tf.Tensor  # [B, noise], from -1 to 1
    category: tf.Tensor  # [B, categories], one-hot
    codes: tf.Tensor  # [B, continuous codes], from -1 to 1

    @classmethod
    def of(cls, uniform: tf.Tensor, hparams: CodeHParams) -> "_Latent":
        """From [B, `_draws`] between 0 and 1."""
        noise, pick, codes = tf.split(uniform, [hparams.noise_size, 1, hparams.continuous_codes], 1)
        category = tf.cast(pick[:, 0] * hparams.categories, tf.int32) % hparams.categories
        return cls(2 * noise - 1, tf.one_hot(category, hparams.categories), 2 * codes - 1)

    def joined(self) -> tf.Tensor:
        return tf.concat(list(self), axis=1)


def _draws(hparams: CodeHParams) -> int:
    return hparams.noise_size + 1 + hparams.continuous_codes


class CodeReader(Head, name="codes"):
    unit = "images"

    def loss(self, game: Adversaries, labels: Any, hparams: CodeHParams, training: bool) -> Loss:
        """The mean of the two sides' losses."""
        count = tf.shape(game.images)[0]
        if training:
            uniform = tf.random.stateless_uniform([count, _draws(hparams)], step_key("latent"))
        else:  # each image chooses its own draw, so that the batch size cannot matter
            shape = [_EVALUATION_DRAWS, _draws(hparams)]
            ink = tf.reduce_sum(tf.cast(tf.round(255 * game.images), tf.int64), axis=[1, 2, 3])
            uniform = tf.random.stateless_uniform(shape, fixed_key("latent"))
            uniform = tf.gather(uniform, ink % _EVALUATION_DRAWS)
        latent = _Latent.of(uniform, hparams)
        drawn = game.draw(latent.joined())
        real, read = game.verdict, game.judge(drawn)

        def mean(values: tf.Tensor) -> tf.Tensor:
            return tf.math.divide_no_nan(tf.reduce_sum(values), tf.cast(count, tf.float32))

        # Up to a constant, these are minus the bound on the codes' mutual information.
        misread = -hparams.category_weight * mean(
            latent.category * tf.nn.log_softmax(read.categories)
        )
        misread += hparams.continuous_weight * mean(tf.square(read.codes - latent.codes)) / 2
        misread += hparams.noise_weight * mean(tf.square(read.noise - latent.noise)) / 2
        fooled = mean(tf.nn.softplus(-real.is_real) + tf.nn.softplus(read.is_real))
        sides = {
            DISCRIMINATOR: fooled + misread,
            GENERATOR: mean(tf.nn.softplus(-read.is_real)) + misread,
        }
        both, probabilities = sum(sides.values()) / 2, tf.nn.softmax(real.categories)
        if not training:
            sums = _sums(probabilities, game.images, latent.category, drawn)
            return Loss(both, count, sums)
        if hparams.invariance_weight:
            again = game.judge(altered(game.images, hparams))
            apart = contrastive_loss(real.embedding, again.embedding)
            apart -= shared_information(probabilities, tf.nn.softmax(again.categories))
            apart += hparams.balance_weight * balancing_loss(real.categories, again.categories)
            sides[DISCRIMINATOR] += head.gradient_only(hparams.invariance_weight * apart)
        each = [Side([scope], loss, count, hparams) for scope, loss in sides.items()]
        return Loss(both, count, sides=each)

    def signatures(self, game: Adversaries, hparams: CodeHParams) -> dict[str, Signature]:
        _, categories, codes, *_ = game.verdict
        names = tf.constant([str(number) for number in range(hparams.categories)])
        label = tf.gather(names, tf.argmax(categories, 1))
        outputs = {"label": label, "probabilities": tf.nn.softmax(categories), "codes": codes}
        found = {head.DEFAULT_SIGNATURE: Signature(outputs)}
        if portability.is_required():
            return found

        # Estimator drops a signature that needs a plain placeholder of its own.
        seed, category = (
            tf.compat.v1.placeholder_with_default(tf.zeros([0], dtype), [None])
            for dtype in (tf.int64, tf.int32)
        )
        uniform = tf.map_fn(
            lambda one: tf.random.stateless_uniform([_draws(hparams)], [one, one * 0]),
            seed,
            fn_output_signature=tf.TensorSpec([_draws(hparams)]),
        )
        chosen = category % hparams.categories
        latent = _Latent.of(uniform, hparams)._replace(category=tf.one_hot(chosen, names.shape[0]))
        files = tf.map_fn(
            tf.io.encode_png, _pixels(game.draw(latent.joined())), fn_output_signature=tf.string
        )
        outputs = {"image_bytes": files, "label": tf.gather(names, chosen), "codes": latent.codes}
        inputs = {"seed": seed, "category": category}
        return found | {DRAW: Signature(outputs, inputs, takes_features=False)}

    def illustrations(self, game: Adversaries, hparams: CodeHParams) -> Tensors:
        """For each code a grid [rows, columns, H, W, C], with a row for each category."""
        rows = min(hparams.categories, _MOST_GRID_ROWS)
        uniform = tf.random.stateless_uniform([_GRID_COLUMNS, _draws(hparams)], fixed_key("grid"))
        free = _Latent.of(tf.tile(uniform, [rows, 1]), hparams)
        category = tf.one_hot(tf.repeat(tf.range(rows), _GRID_COLUMNS), hparams.categories)
        grids = [free._replace(category=category)]
        slope = tf.tile(tf.linspace(-1.5, 1.5, _GRID_COLUMNS), [rows])[:, tf.newaxis]
        same_noise = tf.tile(free.noise[:1], [rows * _GRID_COLUMNS, 1])
        for code in np.eye(hparams.continuous_codes, dtype=np.float32):
            grids.append(_Latent(same_noise, category, slope * code))
        drawn = _pixels(game.draw(tf.concat([one.joined() for one in grids], axis=0)))
        return {"grids": tf.reshape(drawn, [len(grids), rows, _GRID_COLUMNS, *drawn.shape[1:]])}

    def directions(self) -> dict[str, Direction]:
        return {"information": "max", "generated_diversity": "max", "loss": "min"}

    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> Json:
        counts = results["real"][:, 0]
        shares = counts / counts.sum()
        information = (results["entropy"] / -counts.sum()) - shares @ np.log(shares + _TINY)
        real, drawn = (_variance(results[name]) for name in ("real", "drawn"))
        diversity = np.sqrt(drawn / real) if real > _TINY else np.nan
        figures = {"information": information, "generated_diversity": diversity}
        rest = {name: results[name] for name in ("global_step", "loss")}
        return super().summarise({**rest, **figures}, data)

    def formatter(self) -> Step:
        return step(codes_by_row)

    def mistakes(self, data: Evaluation, predict: Predict) -> list[str]:
        """It can make none, so these are its grids, as PNG files in base64."""
        batches: Any = predict(["grids"])
        grids = next(batches)["grids"].transpose(0, 1, 3, 2, 4, 5)
        batches.close()
        count, rows, height, columns, width, channels = grids.shape
        files = encode_pngs(grids.reshape(count, rows * height, columns * width, channels))
        return [base64.b64encode(file).decode() for file in files]

    def report_sections(self, best: Json, mistakes: list[str] | None) -> list[Markup | None]:
        return [render("grids.html", grids=mistakes)] if mistakes else []


def codes_by_row(outputs: Arrays, columns: Columns) -> list[Json]:
    parts = (to_json(name, outputs[name]) for name in ("label", "probabilities", "codes"))
    return [
        {"label": label, "probabilities": {str(n): p for n, p in enumerate(each)}, "codes": codes}
        for label, each, codes in zip(*parts, strict=True)
    ]


def _sums(
    probabilities: tf.Tensor, real: tf.Tensor, category: tf.Tensor, drawn: tf.Tensor
) -> dict[str, Any]:
    """For each category, of real and of drawn images: a count, squares, and each pixel's sum."""

    def by_category(weights: tf.Tensor, images: tf.Tensor) -> tf.Tensor:
        pixels = tf.cast(tf.reshape(images, [-1, images.shape[1:].num_elements()]), tf.float64)
        squares = tf.reduce_sum(tf.square(pixels), axis=1, keepdims=True)
        columns = tf.concat([tf.ones_like(squares), squares, pixels], axis=1)
        return tf.matmul(tf.cast(weights, tf.float64), columns, transpose_a=True)

    entropy = -tf.reduce_sum(tf.cast(tf.math.xlogy(probabilities, probabilities), tf.float64))
    found = {"real": by_category(probabilities, real), "drawn": by_category(category, drawn)}
    metrics = {}
    for name, sums in {**found, "entropy": entropy}.items():
        total = head.running_total(name, sums.shape)
        metrics[name] = tf.convert_to_tensor(total), total.assign_add(sums).op
    return metrics


def _variance(sums: np.ndarray) -> float:
    """Of an image about its category's mean."""
    counts, squares, pixels = sums[:, 0], sums[:, 1], sums[:, 2:]
    explained = np.sum(pixels**2, axis=1) / np.maximum(counts, _TINY)
    return max(0.0, float(np.sum(squares - explained) / counts.sum()))


def _pixels(images: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.round(255 * images), tf.uint8)
