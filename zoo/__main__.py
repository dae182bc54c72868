"""`zoo COMMAND` is `python -m zoo.COMMAND`. Alone, it lists the commands and the models."""

import importlib
import sys
import types
from collections.abc import Sequence
from typing import NoReturn

import zoo
from zoo.base import runtime, shadowing
from zoo.base.errors import ZooError, nearest

COMMANDS = (
    *("train", "search", "evaluate", "compare", "predict", "explain"),
    *("export", "serve", "report", "run"),
)


def _command(name: str) -> types.ModuleType:
    return importlib.import_module("zoo.run.__main__" if name == "run" else f"zoo.{name}")


def _overview(with_sets: bool) -> str:
    from zoo import models

    lines = ["usage: zoo COMMAND [flags], or python -m zoo.COMMAND [flags]", "", "Commands:"]
    lines += [f"  {name:<16}{_command(name).__doc__}" for name in COMMANDS]
    if not with_sets:
        return "\n".join([*lines, "", f"Models: {', '.join(models.names())}"])
    runtime.import_tensorflow()
    lines += ["", "Models:"]
    for name in models.names():
        model = models.get(name)
        lines.append(f"  {name:<16}{model.summary}")
        lines.append(f"  {'':<16}hparams sets: {', '.join(['default', *model.hparams_sets])}")
    return "\n".join(lines)


def main(arguments: Sequence[str] | None = None) -> int:
    name, *rest = list(sys.argv[1:] if arguments is None else arguments) or [""]
    if name != "run" and (complaint := shadowing.complaint()):
        sys.exit(f"error: {complaint}")
    if name in COMMANDS:
        return int(_command(name).main(rest))
    try:
        if name == "--version":
            print(zoo.__version__)
        elif name in ("", "help", "-h", "--help"):
            print(_overview(with_sets=not name))
        else:
            raise ZooError(f"unknown command {name!r}; the nearest is {nearest(name, COMMANDS)!r}")
    except ZooError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


def main_and_exit() -> NoReturn:
    status = main()
    if sys.argv[1:2] in (["train"], ["evaluate"], ["predict"]):
        from zoo.cli import command

        command.leave(status)
    sys.exit(status)


if __name__ == "__main__":
    main_and_exit()
