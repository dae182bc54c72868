"""The schema: everything that is learnt about the data before training. It is plain JSON."""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypedDict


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


class Schema(TypedDict, total=False):
    modality: str
    layout: dict[str, Any]  # a `Layout`
    encoding: dict[str, Any]  # an `Encoding`
    labels: list[str]  # a label's id is its place here
    inherited: dict[str, Any]  # what `fit` takes over from a warm start's run of another kind
    # The rest comes from the training part alone.
    examples: int  # in one epoch
    label_counts: list[int]
    fitted: dict[str, Any]  # what the modality's `fit` found
    directory: str  # holds the vocabularies; it is not stored, so that a run can move
