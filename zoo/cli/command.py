"""Runs a command: parses its flags, imports TensorFlow, and turns a user's mistake into a line."""

import dataclasses
import io
import os
import shlex
import shutil
import sys
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from absl import flags

import zoo
from input_fns.errors import NO_ROOM, DataError, cause_of, lack_of_room
from zoo.api import arguments as python_values
from zoo.api import process
from zoo.base import runtime
from zoo.base.errors import ZooError, nearest
from zoo.cli import user_module
from zoo.display.terminal import printable
from zoo.hparams import HParams
from zoo.hparams.validation import USUAL_NAMES

_USAGE_ERROR = 2
_INTERRUPTED = 130
_BROKEN_PIPE = 141
_NO_MEMORY = "out of memory; lower the hparam batch_size, or the model's sizes"
# How TensorFlow words a failed allocation for a constant, and one outside its own allocator.
_FAILED_ALLOCATIONS = ("Cannot parse tensor from proto", "std::bad_alloc")


def run(
    name: str,
    summary: str | None,
    values: flags.FlagValues,
    arguments: Sequence[str] | None,
    action: Callable[[flags.FlagValues, list[str]], int | None],
    required: Sequence[str] = ("model_dir",),
    check: Callable[[flags.FlagValues], None] = lambda _: None,
    take_words: Callable[[list[str]], None] | None = None,
) -> int:
    """Returns the exit status. `check` runs before TensorFlow loads, and `action` after.

    `action` also gets the arguments, with any flag file read in. Those that are no flag go to
    `take_words`, and are refused without it.
    """
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    _define_common(values)
    if {"-h", "-help", "--help", "--helpfull", "--helpshort"} & set(arguments):
        print(_help(name, summary or "", values))
        return 0
    try:
        arguments = _parse(name, values, arguments, take_words)
        for flag in (values[name] for name in required if not values[name].value):
            raise ZooError(f"--{flag.name} is required: {flag.help.lower().rstrip('.')}")
        check(values)
    except (ZooError, DataError) as error:
        return _fail(str(error), _USAGE_ERROR)
    except KeyboardInterrupt:
        return _INTERRUPTED
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        _import_libraries(values)
        with process.logging_to_stderr():
            import_user_module(values)
            status = action(values, arguments) or 0
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("\nInterrupted.", file=sys.stderr)
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _BROKEN_PIPE
    except Exception as error:
        cause = _explained(error)
        if cause is None or values.verbose:
            raise
        return _fail(cause, 1)
    return status


def parse_keywords(name: str, values: flags.FlagValues, keywords: Mapping[str, Any]) -> list[str]:
    """Sets the flags from a function's keywords, and returns the arguments that say the same."""
    _define_common(values)
    arguments = []
    for flag, value in keywords.items():
        if value is not None or flag not in values:
            is_text = flag in values and values[flag].flag_type() == "string"
            arguments += python_values.of_flag(flag, value, is_text=is_text)
    return _parse(name, values, arguments)


def import_user_module(values: flags.FlagValues) -> None:
    if values.user_module:
        zoo.enable_estimator()
        user_module.import_user_module(values.user_module)


def leave(status: int) -> NoReturn:
    """Ends the process. After an error, or a user's code, a file may be open still."""
    if not status and not user_module.is_imported():
        runtime.skip_teardown()
    sys.exit(status)


def _import_libraries(values: flags.FlagValues) -> None:
    if "tensorflow" in sys.modules:  # the process is another program's
        runtime.import_tensorflow(values.verbose)
        return
    with runtime.kept_for_good():
        runtime.import_tensorflow(values.verbose)
        if not values.user_module:
            runtime.import_arrow_without_pandas()


def _define_common(values: flags.FlagValues) -> None:
    flags.DEFINE_string("user_module", None, "A file or module that registers models.", values)
    flags.DEFINE_bool("verbose", False, "Show TensorFlow's log, and tracebacks.", values)


def python() -> str:
    """How the user's shell can start this interpreter, for commands that we suggest."""
    folder = os.path.dirname(sys.executable)
    if os.path.dirname(shutil.which("python") or "") == folder:
        return "python"
    relative = os.path.relpath(sys.executable)
    return shlex.quote(sys.executable if relative.startswith("..") else relative)


def _parse(
    name: str,
    values: flags.FlagValues,
    arguments: list[str],
    take_words: Callable[[list[str]], None] | None = None,
) -> list[str]:
    try:
        arguments = values.read_flags_from_files(arguments)
        extra = values([name, *arguments])[1:]
    except flags.UnrecognizedFlagError as error:
        hparam = USUAL_NAMES.get(error.flagname, error.flagname)
        if "hparams" in values and hparam in (field.name for field in dataclasses.fields(HParams)):
            raise ZooError(f"{hparam} is an hparam: write --hparams={hparam}=VALUE") from None
        closest = nearest(error.flagname, values)
        raise ZooError(
            f"unknown flag --{error.flagname}; the nearest is --{closest} (see zoo {name} --help)"
        ) from None
    except (flags.Error, UnicodeError) as error:
        raise ZooError(f"{str(error).removeprefix('ERROR:: ')} (see zoo {name} --help)") from None
    if take_words:
        take_words(extra)
    elif extra:
        raise ZooError(
            f"unexpected argument {extra[0]!r}; write --flag=value, and put quotes round a glob or "
            "a value with spaces"
        )
    return arguments


def _explained(error: Exception) -> str | None:
    """One line for a fault that is the user's or the machine's. None for a bug of ours."""
    if isinstance(error, ZooError | DataError):
        return str(error)
    if place := user_module.place_of(error):
        cause = " ".join(str(error).split())[:400]
        return f"{place}: {type(error).__name__}: {cause} (--verbose shows the traceback)"
    if isinstance(error, MemoryError):
        return _NO_MEMORY
    tf = sys.modules.get("tensorflow")
    if tf is not None and isinstance(error, tf.errors.OpError):
        if lack_of_room(error.message):
            return f"{cause_of(error)}; free some space, and run the same command again"
        is_exhausted = isinstance(error, tf.errors.ResourceExhaustedError)
        if is_exhausted or cause_of(error).startswith(_FAILED_ALLOCATIONS):
            return _NO_MEMORY
        return f"TensorFlow failed: {cause_of(error)} (--verbose shows more)"
    if isinstance(error, OSError):
        is_full = error.errno in NO_ROOM
        advice = "free some space, and run the same command again" if is_full else "check the path"
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror or error}; {advice}"
    return None


def _fail(cause: str, status: int) -> int:
    print(f"error: {printable(cause)}", file=sys.stderr)
    return status


def _help(name: str, summary: str, values: flags.FlagValues) -> str:
    lines = [f"usage: python -m zoo.{name} [flags]", "", summary.strip(), ""]
    for flag in (values[key] for key in values):
        text = flag.help
        if flag.default not in (None, False, [], "") or type(flag.default) is int:
            text += f" Default: {flag.default}."
        indented = {"initial_indent": f"  --{flag.name:<18} ", "subsequent_indent": " " * 23}
        lines.append(textwrap.fill(text, 100, **indented))  # type: ignore[arg-type]
    lines.append(f"  --{'flagfile':<18} A file of flags, one on each line.")
    return "\n".join(lines)
