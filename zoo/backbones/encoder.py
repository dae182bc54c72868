"""The encoder of text that a model has, new or pretrained, and its hparams."""

import dataclasses
from typing import Any

import tensorflow as tf

from input_fns.features.wordpiece import PieceFeature
from zoo.backbones.backbone import TuningHParams
from zoo.backbones.bert import Bert, BertSizes, Encoded, OwnBert
from zoo.base.errors import ZooError
from zoo.hparams import Decay, Optimizer
from zoo.hparams.validation import BelowOne, Size

# Layers and hidden size (Turc et al., 2019).
_SIZES = {
    "tiny": (2, 128),
    "mini": (4, 256),
    "small": (4, 512),
    "medium": (8, 512),
    "base": (12, 768),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class EncoderHParams(TuningHParams):
    max_length: Size = 128  # in pieces, counting [CLS] and [SEP]
    attention_dropout: BelowOne = 0.1

    # A checkpoint, or the run of a warm start, brings its own values for these.
    layers: Size = 4
    hidden_size: Size = 256
    heads: Size = 4
    intermediate_size: Size | None = None  # None: four times hidden_size
    vocab_size: Size = 8_000
    min_count: Size = 2
    lowercase: bool = True

    batch_size: int = 32
    optimizer: Optimizer = "adamw"
    learning_rate: float = 1e-4
    epsilon: float = 1e-6
    lr_decay: Decay = "linear"
    warmup_fraction: float | None = 0.1
    clip_threshold: float = 1.0
    dropout: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_length < 5:
            raise ZooError("max_length must be at least 5, since it counts [CLS] and [SEP]")
        if self.hidden_size % self.heads:
            raise ZooError(f"heads={self.heads} must divide hidden_size={self.hidden_size}")

    def encoder_of(self, pieces: PieceFeature) -> Bert:
        """That of the checkpoint or the run that this one starts from, if there is one."""
        if pieces.pretrained:
            return Bert.of_feature(pieces)
        wide = self.intermediate_size or 4 * self.hidden_size
        own = BertSizes(self.layers, self.hidden_size, self.heads, wide)
        sizes = dataclasses.replace(own, **pieces.fitted.architecture or {})
        return OwnBert(sizes).with_weights_of(pieces)


def named_sizes(**learning_rates: float) -> dict[str, dict[str, Any]]:
    """The hparams sets. The schedule of `tiny` is the same however long a run is."""
    sets: dict[str, dict[str, Any]] = {}
    for name, (layers, size) in _SIZES.items():
        sets[name] = {"layers": layers, "hidden_size": size, "heads": size // 64}
        sets[name]["learning_rate"] = learning_rates[name]
    sets["tiny"] |= {"lr_decay": "constant", "warmup_fraction": None, "warmup_steps": 20}
    sets["tiny"]["ema_decay"] = 0.98  # in place of a decay
    return sets


def encode(
    ids: tf.Tensor,
    length: tf.Tensor,
    pieces: PieceFeature,
    hparams: EncoderHParams,
    training: bool,
    segments: tf.Tensor | None = None,
    *,
    first_only: bool = False,
) -> Encoded:
    known, rate = pieces.fitted.wordpiece, hparams.attention_dropout
    return hparams.encoder_of(pieces).encode(
        ids,
        length,
        known,
        hparams,
        training,
        segments,
        attention_dropout=rate,
        first_only=first_only,
    )
