"""Images. Features: `image`, float32 [B, height, width, channels] from 0 to 1."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.modalities.base import Input, Modality
from input_fns.sources.images.decode import decode_images, encode_pngs, fit_pixels
from input_fns.sources.source import Rows
from input_fns.store.shards import Shards, Tensors

# Unless `image_size` says otherwise, larger images shrink until their longer side is this.
_LONGEST_SIDE = 64


class ImageModality(Modality):
    @property
    def shape(self) -> tuple[int, int, int]:
        height, width, channels = self.layout.inputs[0].shape
        channels = self.encoding.channels or channels
        if side := self.encoding.image_size:
            return side, side, channels
        scale = min(1.0, _LONGEST_SIDE / max(height, width))
        return max(1, round(height * scale)), max(1, round(width * scale)), channels

    def store(self, rows: Rows) -> Tensors:
        (images,) = rows.inputs.values()
        if isinstance(images, np.ndarray):
            return {"pixels": fit_pixels(tf.constant(images), self.shape)}
        return {"pixels": decode_images(tf.constant(images), self.shape)}

    def storage_key(self) -> Any:
        return self.shape

    def fit(self, training: Shards) -> dict[str, Any]:
        return {"shape": list(self.shape)}

    def inputs(self) -> list[Input]:
        return [Input("image_bytes", tf.string)]

    def request(self, rows: Rows) -> Mapping[str, np.ndarray]:
        (images,) = rows.inputs.values()
        encoded = encode_pngs(images) if isinstance(images, np.ndarray) else images
        return {"image_bytes": np.array(encoded, dtype=object)}

    def receive(self, inputs: Tensors) -> Tensors:
        return {"pixels": decode_images(inputs["image_bytes"], self.shape)}

    def encode(self, values: Tensors, tables: Mapping[str, Any]) -> Tensors:
        return {"image": tf.cast(values["pixels"], tf.float32) / 255.0}

    def show(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        (png,) = encode_pngs(stored["pixels"][np.newaxis])
        return {"inputs": {}, "image_png": base64.b64encode(png).decode()}
