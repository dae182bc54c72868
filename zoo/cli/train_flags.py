"""The flags that `zoo train` and `zoo search` share, and what they print of a run."""

import dataclasses
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from absl import flags

from zoo import api, models
from zoo.base.errors import ZooError
from zoo.cli import command, shared_flags
from zoo.display import terminal
from zoo.distribution import placement
from zoo.run import choice, cpu_settings
from zoo.run.request import TimeLimit, TrainRequest

if TYPE_CHECKING:
    from zoo.run.training import Outcome

_LENGTHS = ("train_steps", "epochs", "environment_steps")
_COUNTS = {
    "train_steps": "Optimizer steps in all. Default: the model's hparam default_epochs.",
    "environment_steps": "An agent's steps in its environment, for --train_steps.",
    "eval_every": "Steps between evaluations. Default: about a tenth of the run.",
    "save_every": "Steps between checkpoints, besides one for each evaluation.",
    "keep_checkpoints": "How many to keep, besides the best. Default: 3.",
    "summary_every": "Steps between summaries. Default: suits the run's length.",
    "histogram_every": "Steps between histograms. Default: suits the run's length.",
}


def define() -> flags.FlagValues:
    values = flags.FlagValues()
    for name, text in {
        "model": f"One of {', '.join(models.names())}. Default: chosen from the data.",
        "data": "A file, a folder, a glob, tfds:NAME[:SPLIT] or gym:NAME. Default: the model's.",
        "eval_data": "Validation data. Default: a part of --data is held out.",
        "model_dir": "The run folder. Default: runs/<model>-<dataset>.",
        "warm_start_from": "A run folder whose best weights to start from.",
        "expert": "The run folder of an agent to copy.",
        "demonstrations": "A table of observation and action, for an agent to copy.",
        "best_metric": "Chooses the best checkpoint: one of the task's metrics, loss, or "
        "precision:LABEL, recall:LABEL or f1:LABEL. Of several targets: METRIC:COLUMN. Default: "
        "accuracy (for a table, loss), macro_f1 for sets of labels, usually rmse for a number, "
        "and loss for several.",
        "tpu": "For --strategy=tpu: its name, or cpu to try the wiring without one. Default: "
        "$TPU_NAME, or local.",
        "profile_steps": "FIRST,LAST: the steps to record a profile of.",
    }.items():
        flags.DEFINE_string(name, None, text, values)
    flags.DEFINE_string("hparams_set", "default", "A named set; `zoo` lists them.", values)
    flags.DEFINE_multi_string(
        "hparams", [], "name=value,... with values as in YAML, or a file. It may repeat.", values
    )
    flags.DEFINE_bool("print_hparams", False, "Print the hparams as YAML, and stop.", values)
    flags.DEFINE_float(
        "epochs", None, "Passes over the data, for --train_steps.", flag_values=values
    )
    for name, text in _COUNTS.items():
        flags.DEFINE_integer(name, None, text, 1, None, values)
    flags.DEFINE_integer(
        "patience", None, "Stop after this many evaluations with no gain; 0 never.", 0, None, values
    )
    text = "Cross-validate on this many folds, and then learn from all the rows."
    flags.DEFINE_integer("folds", None, text, 2, 100, values)
    text = "Seconds for the whole command. A run that would take longer is shortened."
    flags.DEFINE_float("time_limit", None, text, flag_values=values)
    flags.DEFINE_integer("seed", 0, "Decides everything that is random.", 0, 2**31 - 1, values)
    flags.DEFINE_float(
        "eval_fraction", 0.1, "The fraction to hold out, up to 10,000 examples.", flag_values=values
    )
    flags.DEFINE_enum(
        "strategy",
        None,
        ["single", "mirrored", "multi_worker", "parameter_server", "tpu"],
        "Default: suits TF_CONFIG and the visible devices.",
        values,
    )
    flags.DEFINE_integer(
        "cpu_replicas", None, "Mirror on this many parts of the CPU, to try it.", 1, 64, values
    )
    shared_flags.define_reader(values)
    return values


def check(
    values: flags.FlagValues,
    names: Sequence[str | None],
    tf_config: str | None,
    has_rows: bool = False,
) -> None:
    """Also makes the settings that must come before TensorFlow's import, for these models."""
    if not (values.model or values.data is not None or values.model_dir or has_rows):
        raise ZooError(
            f"--data is required, or a --model to try on its own data: {', '.join(models.names())}"
        )
    for model in names:
        if model is not None and not values.user_module:
            models.check_name(model)
    for name in ("data", "eval_data", "model_dir", "warm_start_from", "expert", "demonstrations"):
        if values[name].value == "":
            raise ZooError(f"--{name} is empty; give it a path, or leave it out")
    lengths = [name for name in _LENGTHS if values[name].value is not None]
    if lengths[1:]:
        raise ZooError(
            f"--{lengths[0]} and --{lengths[1]} both set the run's length; give only one"
        )
    if values.epochs is not None and not 0 < values.epochs <= 1e9:
        raise ZooError(f"--epochs must be above 0 and at most 1e9, not {values.epochs}")
    if not 0 < values.eval_fraction <= 0.5:
        raise ZooError(
            f"--eval_fraction must be above 0 and at most 0.5, not {values.eval_fraction}"
        )
    if values.time_limit is not None and not 0 < values.time_limit <= 1e9:
        raise ZooError(f"--time_limit must be above 0 and at most 1e9, not {values.time_limit}")
    _profile_steps(values.profile_steps)
    _placement(values, tf_config)
    options = shared_flags.reader_options(values)
    likely = [name or choice.likely_model(values.data, options, values.model_dir) for name in names]
    cpu_settings.before_import(max(likely, key=models.has_convolutions))


def _placement(
    values: flags.FlagValues, tf_config: str | None, gpus: int = 0
) -> placement.Placement | None:
    """None for one device."""
    given = (values.strategy, values.cpu_replicas, values.tpu, tf_config)
    return placement.choose(*given, gpus=gpus) if any(given) or gpus > 1 else None


def _profile_steps(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+)[,:-](\d+)", text)
    if not match or not 0 < int(match[1]) <= int(match[2]):
        raise ZooError(f"--profile_steps must be FIRST,LAST, such as 10,20, not {text!r}")
    return int(match[1]), int(match[2])


def devices(values: flags.FlagValues, tf_config: str | None) -> placement.Placement | None:
    import tensorflow as tf

    return _placement(values, tf_config, len(tf.config.list_physical_devices("GPU")))


def requests(
    values: flags.FlagValues,
    names: Sequence[str | None],
    given: Mapping[str, Any],
    arguments: Sequence[str],
    began: float,
    **rows: Any,
) -> list[TrainRequest]:
    """One for each model, or none if there was only printing to do.

    `given` has the user's hparams, and `rows` the data that is in memory, by flag.
    """
    from zoo.hparams import parsing

    options = shared_flags.reader_options(values)
    passed_on = [
        *("data", "eval_data", "eval_fraction", "model_dir", "seed", "warm_start_from"),
        *("best_metric", "epochs", "patience", "folds", "user_module", *_COUNTS),
        *("expert", "demonstrations"),
    ]
    settings = {name: values[name].value for name in passed_on}
    settings |= {name: api.as_data(one, options, name) for name, one in rows.items()}
    has_teacher = bool(values.expert or values.demonstrations)
    places = (values.model_dir, values.warm_start_from, values.user_module, has_teacher)
    chosen = [n or choice.choose_model(settings["data"], options, given, *places) for n in names]
    fields = {
        n: {field.name for field in dataclasses.fields(models.get(n).hparams)} for n in chosen
    }
    known, found = set().union(*fields.values()), []
    for name in chosen:
        model = models.get(name)
        # Each takes those that it has. One that no model has is left in, to be refused.
        own = {k: v for k, v in given.items() if k in fields[name] or k not in known}
        own = {**model.hparams_set(values.hparams_set), **own}
        hparams = parsing.build(model.hparams, own)
        if values.print_hparams:
            print(parsing.to_yaml(hparams, model.follow_the_data(hparams) - own.keys()), end="")
            return []
        request = TrainRequest(
            **settings,
            model=name,
            hparams=hparams,
            given_hparams=frozenset(own),
            options=options,
            profile_steps=_profile_steps(values.profile_steps),
            time_limit=values.time_limit and TimeLimit(values.time_limit, began),
            command=("python", "-m", "zoo.train", *arguments, *(f"--{flag}=FILE" for flag in rows)),
        )
        found.append(request)
    return found


def print_outcome(outcome: "Outcome", values: flags.FlagValues) -> None:
    predict = {
        "model_dir": outcome.model_dir,
        "user_module": values.user_module,
        "data": outcome.data,
    }
    words = [f"--{name}={shlex.quote(value)}" for name, value in predict.items() if value]
    if outcome.folds:
        print(f"On {values.folds} folds:\n{terminal.folds_table(outcome.folds)}")
    else:
        print(
            f"Best checkpoint, on the validation data:\n{terminal.figures_table(outcome.metrics)}"
        )
    for column, scores in outcome.baselines.items():
        target = f", for {terminal.printable(column)}" if len(outcome.baselines) > 1 else ""
        target += ", on the last fold" if outcome.folds else ""
        print(f"Beside the baselines{target}:\n{terminal.baselines_table(scores)}")
    print(f"Run:     {outcome.model_dir}\nExport:  {outcome.export}\nReport:  {outcome.report}")
    print(f"Predict: {command.python()} -m zoo.predict {' '.join(words)}")
