"""Trains a model, keeps its best checkpoint and exports it. The same command again resumes."""

import functools
import os
import sys
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

from absl import flags

from zoo import api
from zoo.base import standby
from zoo.cli import command, train_flags
from zoo.display import plots
from zoo.distribution.placement import Placement
from zoo.heads import linear_models
from zoo.run.request import TrainRequest

if TYPE_CHECKING:
    from zoo.api.fitted import FittedModel

_SMALL_FILE_BYTES = 1 << 20


def _check(values: flags.FlagValues, has_rows: bool = False) -> None:
    train_flags.check(values, [values.model], os.environ.get("TF_CONFIG"), has_rows)


def _before_import(values: flags.FlagValues) -> None:
    """For a small file, importing what the report needs would take as long as the training."""
    _check(values)
    path = os.path.expanduser(values.data or "")
    is_small = os.path.isfile(path) and os.path.getsize(path) < _SMALL_FILE_BYTES
    if is_small and "tensorflow" not in sys.modules and "TF_CONFIG" not in os.environ:
        standby.start(linear_models.warm_up, plots.warm_up)


def _devices(values: flags.FlagValues) -> Placement | None:
    return train_flags.devices(values, os.environ.get("TF_CONFIG"))


def _request(
    values: flags.FlagValues, arguments: list[str], began: float, **rows: Any
) -> TrainRequest | None:
    """None if there was only printing to do."""
    from zoo.hparams import parsing

    given = parsing.parse(values.hparams)
    found = train_flags.requests(values, [values.model], given, arguments, began, **rows)
    return found[0] if found else None


def _train(began: float, values: flags.FlagValues, arguments: list[str]) -> int:
    from hooks.progress import write_line
    from zoo.run.stopping import Left, Stopped

    request = _request(values, arguments, began)
    try:
        outcome = api.train(request, _devices(values)) if request else None
    except (Stopped, Left) as stopped:
        write_line(str(stopped))
        return stopped.exit_status
    if outcome:
        train_flags.print_outcome(outcome, values)
    return 0


def fit(data: Any = None, **flags: Any) -> "FittedModel":
    """`zoo train` from Python, with its flags as keywords. docs/python-api.md has the rest.

    `data` and `eval_data` are each a path, a DataFrame, an Arrow table or a list of dicts.
    """
    return fit_with({"data": data, **flags}, quiet=False)


def fit_with(keywords: Mapping[str, Any], *, quiet: bool) -> "FittedModel":
    """If `quiet` it shows no progress, and leaves its messages to the program's own logging."""
    began = time.monotonic()
    rows = {
        name: keywords[name]
        for name in ("data", "eval_data")
        if not isinstance(keywords.get(name), str | os.PathLike | None)
    }
    values = train_flags.define()
    arguments = command.parse_keywords("train", values, {**keywords, **dict.fromkeys(rows)})
    with api.fitting(lambda: _check(values, "data" in rows), verbose=values.verbose, quiet=quiet):
        command.import_user_module(values)
        request = _request(values, arguments, began, **rows)
        return cast("FittedModel", api.fit(request, _devices(values)) if request else None)


def main(arguments: Sequence[str] | None = None) -> int:
    action = functools.partial(_train, time.monotonic())
    values = train_flags.define()
    return command.run("train", __doc__, values, arguments, action, (), _before_import)


if __name__ == "__main__":
    command.leave(main())
