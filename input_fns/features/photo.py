"""Photos as a pretrained network wants them. Features: `image`, float32 [B, side, side, 3]."""

import dataclasses
from typing import Any

import tensorflow as tf

from input_fns.features.feature import Tables
from input_fns.features.image import FittedImage, Image
from input_fns.pretrained import weights
from input_fns.pretrained.description import PretrainedModel, describe
from input_fns.pretrained.hub import Repository
from input_fns.sources.images.decode import Resizing
from input_fns.store.shards import Shards, Tensors

_PROCESSOR = "preprocessor_config.json"
_KERNELS = {1: "lanczos3", 2: "triangle", 3: "keyscubic"}  # by Pillow's number
_SIDE_WITHOUT_CHECKPOINT = 64
_NEVER_CROPPED = 384  # the size from which a processor with a crop_pct stretches instead


@dataclasses.dataclass(frozen=True, kw_only=True)
class PhotoSettings:
    pretrained: str | None = None
    image_size: int | None = None
    resize: str | None = None  # "crop" or "stretch", in place of the checkpoint's own way


@dataclasses.dataclass(frozen=True)
class FittedPhoto(FittedImage):
    resizing: Resizing | None = None
    # Of each channel, in levels of 255.
    mean: tuple[float, ...] = (127.5,)
    deviation: tuple[float, ...] = (127.5,)
    weights: str | None = None  # the name of a TensorFlow checkpoint in the directory
    pretrained: PretrainedModel | None = None


class Photo(Image, name="photo"):
    fits_first = True
    settings: PhotoSettings  # type: ignore[assignment]
    fitted: FittedPhoto

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.fitted.shape[0], self.fitted.shape[1], 3

    @property
    def resizing(self) -> Resizing | None:
        return self.fitted.resizing

    def storage_key(self) -> Any:
        return self.shape, self.resizing

    def fit(self, training: Shards | None) -> FittedPhoto:
        if not self.settings.pretrained:
            side = self.settings.image_size or _SIDE_WITHOUT_CHECKPOINT
            resizing = Resizing("triangle", side, self.settings.resize == "crop")
            return FittedPhoto((side, side, 3), resizing)
        repository = Repository(self.settings.pretrained)
        model = describe(repository)
        if not (processor := repository.read_json(_PROCESSOR)):
            raise repository.lacks(_PROCESSOR, "save its image processor beside it")
        try:
            fitted = _as_stated(processor, self.settings)
        except (LookupError, TypeError, ValueError, ZeroDivisionError) as error:
            raise repository.error(
                f"its {_PROCESSOR} does not resize images to a square in a way that is supported; "
                "choose another checkpoint"
            ) from error
        copied = weights.copy(repository, self.directory)
        return dataclasses.replace(fitted, weights=copied, pretrained=model)

    def load(self, stored: Tensors) -> Tensors:
        """Beside a frozen network's vectors, the cache keeps no pixels."""
        return {"pixels": tf.zeros([0, *self.shape], tf.uint8)} | stored

    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        pixels = tf.cast(values["pixels"], tf.float32)
        return {"image": (pixels - self.fitted.mean) / self.fitted.deviation}

    def describe(self) -> list[str]:
        return ["photos"]


def _as_stated(processor: dict[str, Any], settings: PhotoSettings) -> FittedPhoto:
    """An image is resized, and then its middle is cut out."""
    size = processor["size"]
    resized = side = _side(size)
    keeps_aspect = isinstance(size, dict) and bool(size.get("shortest_edge"))
    if processor.get("crop_pct"):
        keeps_aspect = side < _NEVER_CROPPED
        resized = int(side / processor["crop_pct"]) if keeps_aspect else side
    elif processor.get("do_center_crop"):
        side = _side(processor["crop_size"])
    if settings.image_size:
        resized, side = round(resized * settings.image_size / side), settings.image_size
    if settings.resize:
        keeps_aspect = settings.resize == "crop"
        resized = resized if keeps_aspect else side
    resizing = Resizing(_KERNELS[processor.get("resample", 2)], max(resized, side), keeps_aspect)
    unit = processor.get("rescale_factor", 1 / 255) if processor.get("do_rescale", True) else 1

    def in_levels(name: str, neutral: float) -> tuple[float, ...]:
        stated = processor[name] if processor.get("do_normalize", True) else neutral
        return tuple(one / unit for one in (stated if isinstance(stated, list) else [stated]))

    mean, deviation = in_levels("image_mean", 0), in_levels("image_std", 1)
    return FittedPhoto((side, side, 3), resizing, mean, deviation)


def _side(size: int | dict[str, int]) -> int:
    (side,) = set(filter(None, size.values())) if isinstance(size, dict) else [size]
    return int(side)
