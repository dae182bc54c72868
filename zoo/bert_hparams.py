"""The hparams and the named sizes that `bert` and `bert_mlm` share."""

import dataclasses
from typing import Any

from zoo.errors import ZooError
from zoo.hparams import Decay, HParams
from zoo.layers.bert import BertSizes
from zoo.train_op.hparams import Optimizer

# Layers and hidden size (Turc et al., 2019).
_SIZES = {
    "tiny": (2, 128),
    "mini": (4, 256),
    "small": (4, 512),
    "medium": (8, 512),
    "base": (12, 768),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class EncoderHParams(HParams):
    pretrained: str | None = None  # a Hugging Face name or folder
    max_length: int = 128  # in pieces, counting [CLS] and [SEP]
    attention_dropout: float = 0.1

    # A checkpoint, or the run of a warm start, brings its own values for these.
    layers: int = 4
    hidden_size: int = 256
    heads: int = 4
    intermediate_size: int | None = None  # None: four times hidden_size
    vocab_size: int = 8_000
    min_count: int = 2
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
        self._require_positive("layers", "hidden_size", "heads", "intermediate_size")
        self._require_positive("max_length", "vocab_size", "min_count")
        self._require_fraction("attention_dropout")
        if self.max_length < 5:
            raise ZooError("max_length must be at least 5, since it counts [CLS] and [SEP]")
        if self.hidden_size % self.heads:
            raise ZooError(f"heads={self.heads} must divide hidden_size={self.hidden_size}")

    def bert_sizes(self) -> BertSizes:
        return BertSizes(
            layers=self.layers,
            hidden_size=self.hidden_size,
            heads=self.heads,
            intermediate_size=self.intermediate_size or 4 * self.hidden_size,
        )


def named_sizes(**learning_rates: float) -> dict[str, dict[str, Any]]:
    """The hparams sets. The schedule of `tiny` is the same however long a run is."""
    sets: dict[str, dict[str, Any]] = {}
    for name, (layers, size) in _SIZES.items():
        sets[name] = {"layers": layers, "hidden_size": size, "heads": size // 64}
        sets[name]["learning_rate"] = learning_rates[name]
    sets["tiny"] |= {"lr_decay": "constant", "warmup_fraction": None, "warmup_steps": 20}
    sets["tiny"]["ema_decay"] = 0.98  # in place of a decay
    return sets
