"""Trains a model, keeps its best checkpoint and exports it. The same command again resumes."""

import os
import re
import shlex
import sys
from collections.abc import Sequence

from absl import flags

from zoo import api, models
from zoo.base.errors import ZooError
from zoo.cli import command, shared_flags
from zoo.display import terminal
from zoo.distribution import placement
from zoo.run import cpu_settings

_COUNTS = {
    "train_steps": "Optimizer steps in all. Default: the model's hparam default_epochs.",
    "eval_every": "Steps between evaluations. Default: a tenth of the run, and at least 50.",
    "save_every": "Steps between checkpoints, besides one for each evaluation.",
    "keep_checkpoints": "How many to keep, besides the best. Default: 3.",
    "summary_every": "Steps between summaries. Default: suits the run's length.",
    "histogram_every": "Steps between histograms. Default: suits the run's length.",
}


def _flags() -> flags.FlagValues:
    values = flags.FlagValues()
    for name, text in {
        "model": f"One of {', '.join(models.names())}.",
        "data": "A file, a folder, a glob or tfds:NAME[:SPLIT]. Default: the model's TFDS set.",
        "eval_data": "Validation data. Default: a part of --data is held out.",
        "model_dir": "The run folder. Default: runs/<model>-<dataset>.",
        "warm_start_from": "A run folder whose best weights to start from.",
        "best_metric": "Chooses the best checkpoint: accuracy (the default), macro_f1, auc, loss, "
        "or precision:LABEL, recall:LABEL or f1:LABEL.",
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


def _check(values: flags.FlagValues) -> None:
    if not values.model:
        raise ZooError(f"--model is required: one of {', '.join(models.names())}")
    if not values.user_module:
        models.check_name(values.model)
    for name in ("data", "eval_data", "model_dir", "warm_start_from"):
        if values[name].value == "":
            raise ZooError(f"--{name} is empty; give it a path, or leave it out")
    if values.epochs is not None and values.train_steps is not None:
        raise ZooError("--train_steps and --epochs both set the run's length; give only one")
    if values.epochs is not None and not 0 < values.epochs <= 1e9:
        raise ZooError(f"--epochs must be above 0 and at most 1e9, not {values.epochs}")
    if not 0 < values.eval_fraction <= 0.5:
        raise ZooError(
            f"--eval_fraction must be above 0 and at most 0.5, not {values.eval_fraction}"
        )
    _profile_steps(values.profile_steps)
    _placement(values)
    cpu_settings.before_import(values.model, values.hparams or ())


def _placement(values: flags.FlagValues, gpus: int = 0) -> placement.Placement | None:
    """None for one device."""
    given = (values.strategy, values.cpu_replicas, values.tpu, os.environ.get("TF_CONFIG"))
    return placement.choose(*given, gpus=gpus) if any(given) or gpus > 1 else None


def _profile_steps(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+)[,:-](\d+)", text)
    if not match or not 0 < int(match[1]) <= int(match[2]):
        raise ZooError(f"--profile_steps must be FIRST,LAST, such as 10,20, not {text!r}")
    return int(match[1]), int(match[2])


def _train(values: flags.FlagValues, arguments: list[str]) -> int:
    import tensorflow as tf

    from zoo.hparams import parsing
    from zoo.run.request import TrainRequest
    from zoo.run.stopping import Left, Stopped

    model = models.get(values.model)
    chosen = {**model.hparams_set(values.hparams_set), **parsing.parse(values.hparams)}
    hparams = parsing.build(model.hparams, chosen)
    if values.print_hparams:
        print(parsing.to_yaml(hparams), end="")
        return 0
    passed_on = [
        *("model", "data", "eval_data", "eval_fraction", "model_dir", "seed", "warm_start_from"),
        *("best_metric", "epochs", "patience", "user_module", *_COUNTS),
    ]
    request = TrainRequest(
        **{name: values[name].value for name in passed_on},
        hparams=hparams,
        options=shared_flags.reader_options(values),
        profile_steps=_profile_steps(values.profile_steps),
        command=("python", "-m", "zoo.train", *arguments),
    )
    gpus = len(tf.config.list_physical_devices("GPU"))
    try:
        outcome = api.train(request, _placement(values, gpus))
    except (Stopped, Left) as stopped:
        print(stopped, file=sys.stderr)
        return stopped.exit_status
    if outcome is None:
        return 0

    predict = {
        "model_dir": outcome.model_dir,
        "user_module": values.user_module,
        "data": outcome.data,
    }
    words = [f"--{name}={shlex.quote(value)}" for name, value in predict.items() if value]
    print(f"Best checkpoint, on the validation data:\n{terminal.figures_table(outcome.metrics)}")
    print(f"Run:     {outcome.model_dir}\nExport:  {outcome.export}\nReport:  {outcome.report}")
    print(f"Predict: {command.python()} -m zoo.predict {' '.join(words)}")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    return command.run("train", __doc__, _flags(), arguments, _train, (), _check)


if __name__ == "__main__":
    sys.exit(main())
