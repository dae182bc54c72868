"""The hparams that every model has. Importing this does not import TensorFlow."""

import dataclasses
from typing import Literal, TypeVar

from zoo.base.errors import ZooError
from zoo.hparams import patterns
from zoo.hparams.train_op import Decay, Optimizer, TrainOpHParams, VariableGroup
from zoo.hparams.validation import USUAL_NAMES, check_fraction, check_not_negative, check_size

__all__ = ["USUAL_NAMES", "Decay", "HParams", "Optimizer", "VariableGroup", "WordHParams"]

_Self = TypeVar("_Self", bound="HParams")


@dataclasses.dataclass(frozen=True, kw_only=True)
class HParams(TrainOpHParams):
    batch_size: int = 64
    shuffle: bool = True
    dropout: float = 0.0
    precision: Literal["float32", "bfloat16"] = "float32"
    label_smoothing: float = 0.0
    class_weights: dict[str, float] | Literal["balanced"] | None = None
    # Without --train_steps or --epochs, a run is the longer of these two.
    default_epochs: float = 10.0
    min_steps: int = 300

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("batch_size", "default_epochs", "min_steps", "total_steps")
        self._require_fraction("dropout", "label_smoothing")
        if isinstance(self.class_weights, dict):
            for label, weight in self.class_weights.items():
                check_not_negative(f"the class weight of {label!r}", weight)

    def steps_for(self, examples: int) -> float:
        return examples / (self.batch_size * self.accumulate_steps)

    def for_examples(self: _Self, examples: int) -> _Self:
        """With what depends on the size of the training data filled in."""
        return dataclasses.replace(
            self, steps_per_epoch=self.steps_per_epoch or self.steps_for(examples)
        )

    def trains(self, variable_name: str) -> bool:
        return not self.train_only or patterns.matches(self.train_only, variable_name)

    def _require_positive(self, *names: str) -> None:
        """Each of these hparams is unset, a number above 0, or a tuple of such numbers."""
        for name in names:
            given = getattr(self, name)
            for value in given if isinstance(given, tuple | list) else [given]:
                if value is not None:
                    check_size(name, value)

    def _require_batch_statistics(self, batch_norm: bool) -> None:
        if batch_norm and self.batch_size == 1:
            raise ZooError(
                "batch norm needs a batch_size above 1; raise it, or set batch_norm=false"
            )

    def _require_fraction(self, *names: str) -> None:
        for name in names:
            check_fraction(name, getattr(self, name))


@dataclasses.dataclass(frozen=True, kw_only=True)
class WordHParams(HParams):
    """Shared by the models that embed words."""

    embedding_size: int = 128  # the file's own size is used with `vectors`
    vectors: str | None = None  # a GloVe or word2vec text file
    word_dropout: float = 0.0
    rare_word_dropout: float = 0.0
    vocab_size: int = 30_000
    min_count: int = 1
    max_length: int = 512
    lowercase: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_positive("embedding_size", "vocab_size", "min_count", "max_length")
        self._require_fraction("word_dropout", "rare_word_dropout")
