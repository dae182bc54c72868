"""The hparams that every model has. Importing this does not import TensorFlow."""

import dataclasses
from typing import Literal, TypeVar

from zoo.base.errors import ZooError
from zoo.hparams import patterns
from zoo.hparams.train_op import Decay, Optimizer, TrainOpHParams, VariableGroup
from zoo.hparams.validation import (
    BelowOne,
    NotNegative,
    Quantity,
    Size,
    UpToOne,
    check_ranges,
    typed,
)

__all__ = ["Decay", "HParams", "Optimizer", "VariableGroup", "WordHParams"]

# A probability, a metric to make highest, or the precision or the recall to reach.
Threshold = (
    BelowOne
    | Literal["f1", "macro_f1", "accuracy", "balanced_accuracy"]
    | dict[Literal["precision", "recall"], UpToOne]
)

_Self = TypeVar("_Self", bound="HParams")


@dataclasses.dataclass(frozen=True, kw_only=True)
class HParams(TrainOpHParams):
    batch_size: Size = 64
    shuffle: bool = True
    dropout: BelowOne = 0.0
    precision: Literal["float32", "bfloat16"] = "float32"
    label_smoothing: BelowOne = 0.0
    class_weights: dict[str, float] | Literal["balanced"] | None = None
    calibrate_probabilities: bool = True
    decision_threshold: Threshold | None = None  # for two classes
    positive_label: str | None = None  # None: the rarer of the two
    regression_loss: Literal["auto", "squared", "absolute", "huber", "poisson", "log"] = "auto"
    huber_delta: Quantity = 1.0  # in units of the labels' spread
    target_weights: dict[str, float] | None = None  # by label column
    # Without --train_steps or --epochs, a run is the longer of these two.
    default_epochs: Quantity = 10.0
    min_steps: Size = 300
    total_steps: Size | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ranges(self)
        if isinstance(self.class_weights, dict):
            for label, weight in self.class_weights.items():
                typed(f"the class weight of {label!r}", weight, NotNegative)
        if isinstance(self.decision_threshold, dict) and len(self.decision_threshold) != 1:
            raise ZooError("decision_threshold takes one goal, such as {precision: 0.9}")
        for column, weight in (self.target_weights or {}).items():
            typed(f"the target weight of {column!r}", weight, NotNegative)

    def steps_for(self, examples: int) -> float:
        return examples / (self.batch_size * self.accumulate_steps)

    def for_examples(self: _Self, examples: int) -> _Self:
        """With what depends on the size of the training data filled in."""
        steps = self.steps_per_epoch or self.steps_for(examples) or None
        return dataclasses.replace(self, steps_per_epoch=steps)

    def trains(self, variable_name: str) -> bool:
        return not self.train_only or patterns.matches(self.train_only, variable_name)

    def _require_batch_statistics(self, batch_norm: bool) -> None:
        if batch_norm and self.batch_size == 1:
            raise ZooError(
                "batch norm needs a batch_size above 1; raise it, or set batch_norm=false"
            )


@dataclasses.dataclass(frozen=True, kw_only=True)
class WordHParams(HParams):
    """Shared by the models that embed words."""

    embedding_size: Size = 128  # the file's own size is used with `vectors`
    vectors: str | None = None  # a GloVe or word2vec text file
    word_dropout: BelowOne = 0.0
    rare_word_dropout: BelowOne = 0.0
    vocab_size: Size = 30_000
    min_count: Size = 1
    max_length: Size = 512
    lowercase: bool = True
