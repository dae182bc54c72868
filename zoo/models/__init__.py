"""The models, by name: each file here, which defines `MODEL`, and the user's own.

Importing this does not import TensorFlow.
"""

import ast
import dataclasses
import functools
import importlib
import pathlib
import pkgutil
import re
import shlex
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from input_fns.sources.forms import Form
from input_fns.sources.source import Column, ColumnSpec, Layout, ReaderOptions
from zoo.base.errors import ZooError, nearest
from zoo.hparams import HParams
from zoo.hparams.space import Space, of_the_update

if TYPE_CHECKING:
    from input_fns.schema import DataSpec
    from zoo.backbones.backbone import Backbone
    from zoo.experience.experience import Experience
    from zoo.heads.head import Direction


@dataclasses.dataclass(frozen=True, kw_only=True)
class Model:
    """All that other code may know of a model. None of it branches on the model's name."""

    summary: str
    model_fn: Callable[..., Any]
    # To count the weights of a model of images before its data is cached, or to run a frozen
    # backbone alone.
    network: Callable[..., Any] | None = None
    backbone: "type[Backbone] | None" = None  # what the hparam pretrained may name
    # From a schema and the hparams, whether its logits can start from a checkpoint's own.
    keeps_classifier: Callable[[Any, Any], bool] = lambda schema, hparams: False
    hparams: type[HParams]
    hparams_sets: Mapping[str, Mapping[str, Any]]  # each holds what differs from the defaults
    # From a layout and the hparams, other defaults that suit the data. What the user sets stays.
    defaults_for: Callable[[Layout, Any], Mapping[str, Any]] = lambda layout, hparams: {}
    # From a layout and the hparams that it would train with, what `zoo search` tries instead.
    search_space: Callable[[Layout, Any], Space] = lambda layout, hparams: of_the_update(hparams)
    data: "DataSpec"
    experience: "type[Experience] | None" = None  # of an agent: what it learns from
    # With no --model: the values of each `Form` of data for which it is chosen, and of each for
    # which it is chosen when the hparam pretrained is set. Write them as literals; see `_stated`.
    default_for: tuple[str, ...] = ()
    fine_tunes_on: tuple[str, ...] = ()
    # With no --data: any TFDS set, and the sample to take when there is none to be had.
    default_data: str | None = None
    offline_data: str | None = None
    is_specialist: bool = False  # if so, advice on which models take some data leaves it out
    not_portable: str | None = None  # why it cannot be exported to ONNX or LiteRT
    convolutions: bool = False  # whether it gains from oneDNN; a literal too
    parallel_ops: bool = False  # whether it gains from running several ops at once; likewise
    # Whether it soon learns small data by heart. If so it is evaluated more often, and the loss
    # chooses its checkpoint: accuracy does not show overconfidence.
    overfits_quickly: bool = False
    static_shapes: bool = False  # as a TPU needs
    # By a switch among the hparams: the op of its own that XLA has no kernel for.
    xla_lacks: Mapping[str, str] = dataclasses.field(default_factory=dict)
    signatures: tuple[str, ...] = ()  # of its export, beside those for predicting
    # Which way the metrics of a user's own model_fn improve. Otherwise the head says.
    metrics: Mapping[str, "Direction"] = dataclasses.field(default_factory=dict)

    @property
    def is_users_own(self) -> bool:
        return self.data.input_fn is not None

    @property
    def needs_teachers(self) -> bool:
        return bool(self.experience and self.experience.needs_teachers)

    def follow_the_data(self, hparams: HParams) -> set[str]:
        """The names of the hparams whose defaults do, or follow the checkpoint."""
        found = self.defaults_for(Layout(inputs=(Column("", "text"),), rows=1), hparams)
        filled: Any = dataclasses.replace(hparams, **found)
        if not (self.backbone and filled.pretrained and hasattr(filled, "defaults_with")):
            return set(found)
        from input_fns.pretrained.description import PretrainedModel

        return {*found, *filled.defaults_with(self.backbone(PretrainedModel("", None, {})))}

    def columns(self, options: ReaderOptions) -> ColumnSpec:
        return dataclasses.replace(self.data.columns(options), models_for=_models_for)

    def hparams_set(self, name: str) -> Mapping[str, Any]:
        sets = {"default": {}, **self.hparams_sets}
        if name not in sets:
            raise ZooError(
                f"unknown hparams set {name!r}; the nearest is {nearest(name, sets)!r} "
                f"(all: {', '.join(sets)})"
            )
        return sets[name]


_users_own: dict[str, Model] = {}
# A user's model may have taken any later name before we did, so it shadows ours.
_RESERVED = (
    *("bert", "bert_mlm", "dnn_classifier", "gru_classifier"),
    *("lm", "mnist_cnn", "swem", "tagger"),
)


def register(
    name: str,
    model_fn: Callable[..., Any],
    input_fn: Callable[[str], Any],
    *,
    hparams: type[HParams] = HParams,
    hparams_sets: Mapping[str, Mapping[str, Any]] | None = None,
    metrics: Mapping[str, "Direction"] | None = None,
) -> None:
    """Adds a model of your own, for `--user_module`; docs/own-models.md has the contract.

    `input_fn(data)` returns a dataset of single examples. `metrics` says of each evaluation metric
    whether "min" or "max" is best, and its first chooses the best checkpoint.
    """
    if name in _RESERVED or not re.fullmatch(r"[\w-]+", name):
        raise ZooError(f"cannot register {name!r}: choose a new name, of letters, digits, _ and -")
    if not (isinstance(hparams, type) and issubclass(hparams, HParams)):
        raise ZooError(f"the hparams of {name} must be a dataclass that extends zoo.HParams")
    if "__dataclass_fields__" not in vars(hparams):
        raise ZooError(f"put @dataclasses.dataclass(frozen=True) above class {hparams.__name__}")
    for metric, direction in (metrics or {}).items():
        if direction not in ("min", "max"):
            raise ZooError(f'the metric {metric} must be "min" or "max", not {direction!r}')
    from input_fns import format1

    _users_own[name] = Model(
        summary="from --user_module",
        model_fn=model_fn,
        hparams=hparams,
        hparams_sets=hparams_sets or {},
        data=dataclasses.replace(format1.spec_of("tensor"), input_fn=input_fn),
        metrics={**(metrics or {}), "loss": "min"},
    )


def _built_in() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def names() -> list[str]:
    return list(dict.fromkeys([*_built_in(), *_users_own]))


def registered() -> list[str]:
    return list(_users_own)


def check_name(name: str) -> None:
    """Answers at once, since it imports no model."""
    if name not in names():
        raise ZooError(
            f"unknown model {name!r}; the nearest is {nearest(name, names())!r} "
            f"(all: {', '.join(names())})"
        )


def get(name: str) -> Model:
    check_name(name)
    return _users_own.get(name) or _ours(name)


def of_run(stored: Mapping[str, Any]) -> Model:
    """The model that a config.json or a zoo.json names."""
    name, user_module, schema = stored["model"], stored["user_module"], stored.get("schema", {})
    has_own_data = schema.get("modality") == "tensor" or "tensor" in schema.get("features", ())
    if name in _built_in() and not has_own_data:
        return _ours(name)
    if user_module and name not in _users_own:
        # A run folder is data, so opening one never runs the code that it names.
        raise ZooError(
            f"the model {name} comes from a module of yours; add "
            f"--user_module={shlex.quote(user_module)}"
        )
    return get(name)


def _ours(name: str) -> Model:
    model: Model = importlib.import_module(f"{__name__}.{name}").MODEL
    return model


def those_that(holds: Callable[[Model], bool]) -> str:
    """The names of some built-in models, for advice."""
    *others, last = [name for name in _built_in() if holds(_ours(name))] or ["another model"]
    return f"{', '.join(others)} or {last}" if others else last


def _models_for(kind: str, columns: int = 1, labelled: bool = True) -> str:
    def takes(model: Model) -> bool:
        wanted = model.data.columns(ReaderOptions())
        has_room = columns <= (wanted.at_most or columns)
        suits = kind in wanted.kinds and has_room and labelled == bool(wanted.label_kind)
        return suits and not model.is_specialist

    return those_that(takes)


def has_convolutions(name: str) -> bool:
    return _may_have(name, "convolutions")


def has_parallel_ops(name: str) -> bool:
    return _may_have(name, "parallel_ops")


def _may_have(name: str, trait: str) -> bool:
    """A user's own model may have any op."""
    return name not in _built_in() or bool(_stated(name, trait))


def default_for(form: Form) -> str:
    return next(name for name in _built_in() if form.value in _stated(name, "default_for"))


def fine_tuners_for(form: Form) -> list[str]:
    return [name for name in _built_in() if form.value in _stated(name, "fine_tunes_on")]


@functools.cache
def _stated(name: str, trait: str) -> Any:
    """Reads the model's file without running it: TensorFlow must be set up before its import."""
    nodes = ast.walk(ast.parse(pathlib.Path(__file__).with_name(f"{name}.py").read_bytes()))
    stated = (one for one in nodes if isinstance(one, ast.keyword) and one.arg == trait)
    return next((ast.literal_eval(one.value) for one in stated), ())
