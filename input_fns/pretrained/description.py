"""What a run keeps of the checkpoint that it started from, beside the weights."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

from input_fns.errors import DataError
from input_fns.pretrained.hub import CONFIG, Repository

_POOLINGS = {"cls_token": "cls", "mean_tokens": "mean", "max_tokens": "max"}
_POOLINGS["mean_sqrt_len_tokens"] = "mean"  # which is the same at unit length

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class PretrainedModel:
    name: str
    revision: str | None  # the commit on the Hub; None for a folder
    config: Mapping[str, Any]
    # A model of sentence-transformers states these.
    pooling: str | None = None
    max_length: int | None = None

    @property
    def model_type(self) -> str:
        """The first checkpoints do not state it, nor do those of timm."""
        guess = "bert" if "type_vocab_size" in self.config else "unknown"
        guess = f"timm's {self.config['architecture']}" if "architecture" in self.config else guess
        return str(self.config.get("model_type", guess))

    def error(self, cause: str) -> DataError:
        return DataError(f"pretrained={self.name}: {cause}")

    def setting(self, name: str, default: Any) -> Any:
        """A size or a rate in the config, which must be positive and of the default's type."""
        value = default if self.config.get(name) is None else self.config[name]
        if not isinstance(value, int | type(default)) or value <= 0:
            raise self.error(f"its {CONFIG} has {name}={value!r}; download it again")
        return value

    def choice(self, name: str, *supported: Any) -> Any:
        """A setting that must have one of these values. The first is its default."""
        if (value := self.config.get(name, supported[0])) not in supported:
            raise self.error(f"{name}={value} is not supported; choose another checkpoint")
        return value


def describe(repository: Repository, *, warn: bool = False) -> PretrainedModel:
    config = repository.read_json(CONFIG)
    if not config:
        raise repository.lacks(CONFIG, "name the folder that save_pretrained wrote")
    if "format_version" in config and "hparams" in config:
        raise repository.error("is a run of this program; name it with --warm_start_from")
    config.pop("label2id", None)
    pooling, length = None, repository.read_json("sentence_bert_config.json").get("max_seq_length")
    if stated := repository.read_json("1_Pooling/config.json"):
        modes = [key.removeprefix("pooling_mode_") for key in stated if stated[key] is True]
        modes = [stated["pooling_mode"]] if "pooling_mode" in stated else modes
        modes = [_POOLINGS.get(str(mode), mode) for mode in modes if mode != "include_prompt"]
        pooling = modes[0] if len(modes) == 1 and modes[0] in _POOLINGS.values() else "mean"
        steps = [str(module) for module in repository.read_json("modules.json", list)]
        if warn and (modes != [pooling] or any("Dense" in step for step in steps)):
            _log.warning(
                "%s pools its tokens in a way that is not supported, or has further layers after "
                "that, so embeddings will differ from its own: they use %s pooling alone",
                repository.name,
                pooling,
            )
    length = length if isinstance(length, int) and length > 4 else None
    return PretrainedModel(repository.name, repository.commit, config, pooling, length)
