"""What all backbones share: where their first weights come from, and which of them learn."""

import contextlib
import dataclasses
import functools
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, TypeVar

import tensorflow as tf
from annotated_types import Ge, Le

from hooks import signals
from input_fns.features.feature import Feature
from input_fns.pretrained.description import PretrainedModel
from input_fns.registry import Registered
from zoo.backbones.weight_sources import WeightSource, WeightSources, linear, norm
from zoo.hparams import HParams, VariableGroup
from zoo.hparams.validation import typed
from zoo.layers.dense import PretrainedLogits
from zoo.layers.transformer import ACTIVATIONS, Transformer
from zoo.train_op.adapters import is_adapter

_Self = TypeVar("_Self", bound="Backbone")
_HParams = TypeVar("_HParams", bound=HParams)
_Few = Annotated[int, Ge(0), Le(1024)]
Blocks = _Few | Literal["all"]

_OLD_NAMES = {"gamma": "weight", "beta": "bias"}
_TASKS = {  # by the end of a class's name in Transformers, or by a problem_type
    **dict.fromkeys(("SequenceClassification", "ImageClassification"), "classification"),
    "TokenClassification": "tagging",
    "multi_label_classification": "multilabel classification",
    "regression": "regression",
}
_PRETRAINING_TASKS = ("MaskedLM", "PreTraining", "CausalLM", "MaskedImageModeling")
# Up to this many weights in the blocks, the learning rate that suits fine-tuning them all.
_RATES = ((25e6, 1e-4), (50e6, 5e-5), (100e6, 3e-5), (float("inf"), 1.5e-5))
_LORA_FACTOR = 10

# For the layers that learn from a frozen backbone's vectors.
PROBE = {"batch_size": 64, "learning_rate": 1e-3, "default_epochs": 20.0, "min_steps": 500}


@dataclasses.dataclass(frozen=True, kw_only=True)
class TuningHParams(HParams):
    pretrained: str | None = None  # a Hugging Face name or folder
    tune_blocks: Blocks = "all"  # how many of the last ones learn
    lora_rank: _Few = 0  # above 0, those blocks learn only through adapters

    def __post_init__(self) -> None:
        super().__post_init__()
        typed("tune_blocks", self.tune_blocks, Blocks)
        typed("lora_rank", self.lora_rank, _Few)

    @property
    def is_frozen(self) -> bool:
        return self.tune_blocks == 0

    @property
    def has_adapters(self) -> bool:
        return self.lora_rank > 0

    def defaults_with(self, backbone: "Backbone | None") -> Mapping[str, Any]:
        """Other defaults that suit the checkpoint, or the lack of one. What the user sets stays."""
        return {}


def at_own_rate(hparams: _HParams, scope: str, rate: float | None) -> _HParams:
    """With a learning rate for the backbone, while `learning_rate` is for the layers above it."""
    if rate is None or not hparams.learning_rate or getattr(hparams, "is_frozen", False):
        return hparams
    own = VariableGroup(pattern=scope, learning_rate_factor=rate / hparams.learning_rate)
    return dataclasses.replace(hparams, groups=(*hparams.groups, own))


class Backbone(Registered):
    """One Hugging Face `model_type`, under that name. `__init__` reads and checks its config."""

    reads: ClassVar[str]  # what it takes, in words
    scope: ClassVar[str] = "backbone"  # of its variables; its blocks are layer1, layer2 and so on
    prefix: ClassVar[str]  # of its weights' names, in a checkpoint that has a head
    last_layer: ClassVar[str] = "classifier"  # of such a head, unless that is for tokens
    # Of a Transformer: Hugging Face's name for a block, and those for its parts under ours.
    block_name: ClassVar[str]
    part_names: ClassVar[Mapping[str, str]]
    dense_sources: ClassVar[Callable[..., WeightSources]] = staticmethod(linear)
    blocks: int = 0
    hidden_size: int = 0

    def __init__(self, model: PretrainedModel) -> None:
        self.model = model
        self.weights: str | None = None  # the prefix of a copy of the checkpoint

    @classmethod
    def of(cls: type[_Self], model: PretrainedModel) -> _Self:
        """It is an error if the checkpoint reads something else than this class does."""
        kind = Backbone.find(model.model_type.replace("-", "_"))
        if kind is None:
            raise model.error(
                f"its architecture is {model.model_type}, which is not supported; "
                "docs/pretrained.md lists those that are"
            )
        if not issubclass(kind, cls):
            raise model.error(
                f"is a {model.model_type}, which reads {kind.reads}, and this model needs one that "
                f"reads {cls.reads}; choose another checkpoint or another --model"
            )
        backbone: _Self = kind(model)
        return backbone

    @classmethod
    def of_feature(cls: type[_Self], feature: Feature) -> _Self:
        assert feature.pretrained
        return cls.of(feature.pretrained).with_weights_of(feature)

    def with_weights_of(self: _Self, feature: Feature) -> _Self:
        self.weights = feature.fitted.weights and feature.path(feature.fitted.weights)
        return self

    def sources(self) -> WeightSources:
        """Those outside its scope are taken only if the checkpoint has them."""
        raise NotImplementedError

    def sources_of_blocks(self) -> WeightSources:
        found: WeightSources = {}
        for index, (ours, parts) in itertools.product(range(self.blocks), self.part_names.items()):
            theirs = (f"{self.block_name}.{index}.{part}" for part in parts.split())
            kind = norm if ours.endswith("norm") else type(self).dense_sources
            found |= kind(f"{self.scope}/layer{index + 1}/{ours}", *theirs)
        return found

    def size(self) -> int:
        """About how many weights its blocks have."""
        return 12 * self.blocks * self.hidden_size**2

    def learning_rate(self, hparams: TuningHParams) -> float:
        rate = next(rate for most, rate in _RATES if self.size() <= most)
        return float(f"{rate * _LORA_FACTOR:.2g}") if hparams.lora_rank else rate

    def frozen_blocks(self, hparams: TuningHParams) -> int:
        tuned = self.blocks if hparams.tune_blocks == "all" else hparams.tune_blocks
        return max(0, self.blocks - tuned)

    def tuned(self, stack: Transformer, hparams: TuningHParams) -> Transformer:
        frozen, rank = self.frozen_blocks(hparams), hparams.lora_rank
        return dataclasses.replace(
            stack, frozen_layers=frozen, lora_rank=rank, dropout=hparams.dropout
        )

    def heads(self, name: str, default: int) -> int:
        if self.hidden_size % (heads := int(self.model.setting(name, default))):
            raise self.model.error("in its config.json, the heads do not divide the hidden size")
        return heads

    def activation(self, name: str, default: str = "gelu") -> str:
        return str(self.model.choice(name, default, *ACTIVATIONS))

    @contextlib.contextmanager
    def variables(self, hparams: TuningHParams, training: bool) -> Iterator[None]:
        """In training, variables made in the block start from the checkpoint, and may be frozen.

        The weights are read when the variables are initialised, so they never enter the graph.
        """
        sources = self.sources() if training and self.weights else {}

        def get(getter: Callable[..., Any], name: str, **options: Any) -> Any:
            source, is_inside = sources.get(name), name.startswith(f"{self.scope}/")
            if source and (is_inside or self._has(source)):
                options["initializer"] = lambda *_, **__: self._read(source, options["shape"])
            if not is_inside or self._learns(name, hparams):
                return getter(name, **options)
            fixed = getter(name, **options | {"trainable": False})
            tf.compat.v1.add_to_collection(signals.FIXED_WEIGHTS, fixed)
            return fixed

        here = tf.compat.v1.get_variable_scope()
        with tf.compat.v1.variable_scope(here, custom_getter=get, auxiliary_name_scope=False):
            yield

    def _learns(self, name: str, hparams: TuningHParams) -> bool:
        if hparams.lora_rank:
            return is_adapter(name)
        if block := re.match(rf"{self.scope}/layer(\d+)/", name):
            return int(block[1]) > self.frozen_blocks(hparams)
        is_last = name.startswith(f"{self.scope}/norm/")
        return not hparams.is_frozen if is_last else hparams.tune_blocks == "all"

    def classifier(self, training: bool = False) -> PretrainedLogits | None:
        """None unless the checkpoint was fine-tuned."""
        (architecture, *_) = self.model.config.get("architectures") or [""]
        _, has_head, kind = str(architecture).rpartition("For")
        if not has_head or kind in _PRETRAINING_TASKS:
            return None
        named = self.model.config.get("id2label") or {"0": "LABEL_0", "1": "LABEL_1"}
        labels = [str(named[key]) for key in sorted(named, key=int)]
        task = _TASKS.get(self.model.config.get("problem_type") or kind) or _TASKS.get(kind, kind)
        kernel, bias = linear("", "classifier" if task == "tagging" else self.last_layer).values()
        if not (training and self.weights and self._has(kernel)):
            return PretrainedLogits(task, labels)
        count = len(labels)
        return PretrainedLogits(
            task,
            labels,
            lambda: (self._read(kernel, [None, count]), self._read(bias, [count])),
        )

    @functools.cached_property
    def _stored(self) -> dict[str, tuple[str, list[int]]]:
        """Each tensor's name in the checkpoint and its shape, by its usual name."""

        def usual(name: str) -> str:
            name = name.removeprefix(f"{self.prefix}.")
            return re.sub(r"(gamma|beta)$", lambda old: _OLD_NAMES[old[0]], name)

        return {usual(one[0]): one for one in tf.train.list_variables(self.weights)}

    def _has(self, source: WeightSource) -> bool:
        return all(name in self._stored for name in source.names)

    def _read(self, source: WeightSource, shape: Any) -> tf.Tensor:
        def restored(name: str) -> tf.Tensor:
            stored_name, stored_shape = self._stored[name]
            with tf.device("/cpu:0"):
                (tensor,) = tf.raw_ops.RestoreV2(
                    prefix=self.weights,
                    tensor_names=[stored_name],
                    shape_and_slices=[""],
                    dtypes=[tf.float32],
                )
            tensor.set_shape(stored_shape)
            return tensor

        with contextlib.suppress(KeyError, ValueError):
            return tf.ensure_shape(source.convert(*map(restored, source.names)), shape)
        raise self.model.error(
            f"its weights lack {source.names[0]} in the shape that its config.json calls for; "
            "check that both files are of one model"
        )
