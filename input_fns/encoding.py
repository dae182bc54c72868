"""The settings of features. Importing this does not import TensorFlow."""

import dataclasses
from collections.abc import Mapping
from typing import Any


@dataclasses.dataclass(frozen=True, kw_only=True)
class Encoding:
    """How raw values become features. A model sets these through hparams of the same names."""

    image_size: int | None = None
    channels: int | None = None
    number_bins: int | None = None
    vocab_size: int = 30_000
    min_count: int = 1
    max_length: int = 512
    lowercase: bool = True
    vectors: str | None = None
    pretrained: str | None = None
    level: str = "word"
    encoder: str | None = None
    max_word_length: int = 20

    @classmethod
    def among(cls, hparams: Mapping[str, Any]) -> "Encoding":
        names = {field.name for field in dataclasses.fields(cls)}
        return cls(**{name: value for name, value in hparams.items() if name in names})
