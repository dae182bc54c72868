"""Images. Features: `image`, float32 [B, height, width, channels] from 0 to 1."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.clients.pixels import fitted_pixels
from input_fns.clients.settings import Step, step
from input_fns.features.feature import Arrays, Feature, Input, Tables
from input_fns.sources.images.decode import Resizing, decode_images, encode_pngs, fit_pixels
from input_fns.sources.source import Rows, Shading
from input_fns.store.shards import Shards, Tensors

# Unless `image_size` says otherwise, larger images shrink until their longer side is this.
_LONGEST_SIDE = 64


@dataclasses.dataclass(frozen=True)
class FittedImage:
    shape: tuple[int, ...] = ()


class Image(Feature, name="image"):
    kind = "image"
    example = np.arange(0, 256, 4, dtype=np.uint8).reshape(1, 8, 8, 1)
    fitted: FittedImage

    @property
    def shape(self) -> tuple[int, int, int]:
        height, width, channels = self.columns[0].shape
        channels = self.settings.channels or channels
        if side := self.settings.image_size:
            return side, side, channels
        scale = min(1.0, _LONGEST_SIDE / max(height, width))
        return max(1, round(height * scale)), max(1, round(width * scale)), channels

    @property
    def _shading(self) -> Shading:
        return self.columns[0].shading

    @property
    def resizing(self) -> Resizing | None:
        return None

    def store(self, rows: Rows) -> Tensors:
        images = rows.inputs[self.columns[0].name]
        convert = fit_pixels if isinstance(images, np.ndarray) else decode_images
        return {"pixels": convert(tf.constant(images), self.shape, self._shading, self.resizing)}

    def storage_key(self) -> Any:
        return self.shape

    def fit(self, training: Shards) -> FittedImage:
        return FittedImage(self.shape)

    def inputs(self) -> list[Input]:
        return [Input("image_bytes", tf.string)]

    def request(self, rows: Rows) -> Arrays:
        images = rows.inputs[self.columns[0].name]
        encoded = encode_pngs(images) if isinstance(images, np.ndarray) else images
        return {"image_bytes": np.array(encoded, dtype=object)}

    def receive(self, inputs: Tensors) -> Tensors:
        files = inputs["image_bytes"]
        return {"pixels": decode_images(files, self.shape, self._shading, self.resizing)}

    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        return {"image": tf.cast(values["pixels"], tf.float32) / 255.0}

    def portable_inputs(self) -> list[Input]:
        return [Input("pixels", tf.uint8, self.shape)]

    def encode_portable(self, inputs: Tensors) -> Tensors:
        return self.encode(inputs, {})

    def client(self, needed: Collection[str]) -> Step:
        return step(
            fitted_pixels,
            column=self.columns[0].name,
            shape=self.shape,
            resizing=self.resizing and dataclasses.asdict(self.resizing),
            **dataclasses.asdict(self._shading),
        )

    def show(self, stored: Mapping[str, Any]) -> Mapping[str, bytes]:
        return {self.columns[0].name: encode_pngs(stored["pixels"][np.newaxis])[0]}

    def describe(self) -> list[str]:
        return ["images"]
