"""Tries hparams and models, and leaves the best as a run. The same command again goes on."""

import functools
import os
import shlex
import sys
import time
from collections.abc import Sequence

from absl import flags

from zoo import api, models
from zoo.base.errors import ZooError
from zoo.cli import command, train_flags
from zoo.display import terminal
from zoo.distribution import cluster

# What the command that repeats the best trial leaves out, or says in another way.
_NOT_REPEATED = (
    *("trials", "space", "storage", "processes", "time_limit"),
    *("model", "model_dir", "hparams", "hparams_set"),
)


def _flags() -> flags.FlagValues:
    values = train_flags.define()
    text = "How many the study is to have. Default: 20, or all that fit in --time_limit."
    flags.DEFINE_integer("trials", None, text, 1, None, values)
    flags.DEFINE_string(
        "space", None, "A YAML file of hparams to search, and their values.", values
    )
    flags.DEFINE_bool("print_space", False, "Print the space as YAML, and stop.", values)
    text = "A database's URL, for Optuna. Default: a file in the run folder."
    flags.DEFINE_string("storage", None, text, values)
    text = "How many share the trials here. Default: 1, or up to 4 if the trials are brief."
    flags.DEFINE_integer("processes", None, text, 1, 64, values)
    values["model"].help = f"One or several of {', '.join(models.names())}: a,b,..."
    values["model_dir"].help = "The study's folder, and its best run's. Default: in runs/."
    values["hparams"].help = "name=value,... or a file, of those to fix. It may repeat."
    values["time_limit"].help = "Seconds for the whole study, with the best trial's export."
    return values


def _names(values: flags.FlagValues) -> list[str | None]:
    names = [name.strip() for name in values.model.split(",")] if values.model else [None]
    return list(dict.fromkeys(names))


def _check(values: flags.FlagValues) -> None:
    if values.strategy not in (None, "single", "mirrored") or values.tpu:
        raise ZooError("each trial trains on one machine; leave --strategy and --tpu out")
    if (job := cluster.parse(os.environ.get("TF_CONFIG"))) and job.me not in job.trainers:
        raise ZooError(f"a search has no use for {job.me.name}; start only a chief and workers")
    train_flags.check(values, _names(values), tf_config=None)


def _search(began: float, values: flags.FlagValues, arguments: list[str]) -> int:
    from hooks.progress import write_line
    from zoo.hparams import parsing
    from zoo.run.stopping import Stopped
    from zoo.storage.folder import SEARCH, RunFolder
    from zoo.studies import definition, local_workers, spaces
    from zoo.studies.search import SearchRequest

    kept = [values[name] for name in values if values[name].present and name not in _NOT_REPEATED]
    repeated, given = [flag.serialize() for flag in kept], parsing.parse(values.hparams)
    requests = train_flags.requests(values, _names(values), given, repeated, began)
    if not requests:
        return 0
    if values.print_space:
        print(spaces.to_yaml(definition.define(requests, given, values.space).spaces()), end="")
        return 0
    job = cluster.parse(os.environ.get("TF_CONFIG"))
    is_local_worker = local_workers.follow_the_parent()
    request = SearchRequest(
        requests=requests,
        fixed_hparams=frozenset(given),
        began=began,
        is_worker=is_local_worker or bool(job and job.me != job.chief),
        # A launcher has chosen how many there are.
        processes=1 if is_local_worker else values.processes or (1 if job else None),
        arguments=arguments,
        **{name: values[name].value for name in ("trials", "space", "storage")},
    )
    try:
        outcome = api.search(request, train_flags.devices(values, tf_config=None))
    except Stopped as stopped:
        write_line(str(stopped))
        return stopped.exit_status
    if outcome:
        folder = RunFolder(outcome.model_dir)
        print(terminal.study_summary(folder.read_record(SEARCH)))
        train_flags.print_outcome(outcome, values)
        print(f"Repeat:  {command.python()} {shlex.join(folder.read_config()['command'][1:])}")
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    action = functools.partial(_search, time.monotonic())
    return command.run("search", __doc__, _flags(), arguments, action, (), _check)


if __name__ == "__main__":
    sys.exit(main())
