"""Hparams from `--hparams`: `name=value` pairs with values as in YAML, or a YAML or JSON file."""

import inspect
import json
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

import tensorflow as tf
import yaml

from input_fns.files import read_bytes, suggest_path
from input_fns.typed_json import dump
from zoo.base.errors import ZooError
from zoo.hparams.validation import from_mapping

_T = TypeVar("_T")

_LARGEST_FILE_BYTES = 1 << 20
_NEXT_PAIR = re.compile(r",(?=\s*(?:[\w.-]+\s*=|$))")
_FLAGS = ("epochs", "train_steps", "seed", "patience", "eval_every")


def parse(arguments: Iterable[str]) -> dict[str, Any]:
    """Untyped values by name; a later one wins. Scalars stay strings until `build` types them."""
    values: dict[str, Any] = {}
    for argument in filter(str.strip, arguments):
        is_file = "=" not in argument or tf.io.gfile.exists(argument)
        values.update(read_file(argument, "--hparams") if is_file else _read_pairs(argument))
    return values


def _read_pairs(text: str) -> dict[str, Any]:
    values = {}
    for pair in filter(str.strip, _split_pairs(text)):
        name, sign, value = (part.strip() for part in pair.partition("="))
        if not sign or not name:
            raise ZooError(f"--hparams: {pair!r} is not of the form name=value")
        is_yaml = value[:1] in ("[", "{", "'", '"')
        values[name] = _yaml(value, f"--hparams: the value of {name}") if is_yaml else value
    return values


def _split_pairs(text: str) -> list[str]:
    """Splits at each comma that comes before `name=`, outside brackets and quotes."""
    masked = re.sub(r"""(?<=[=\[{,:\s])("[^"]*"|'[^']*')""", lambda m: "_" * len(m[0]), text)
    cuts = [
        comma.start()
        for comma in _NEXT_PAIR.finditer(masked)
        if sum(map(masked[: comma.start()].count, "[{"))
        <= sum(map(masked[: comma.start()].count, "]}"))
    ]
    return [text[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, None], strict=True)]


def read_file(path: str, flag: str) -> dict[str, Any]:
    if not tf.io.gfile.exists(path) or tf.io.gfile.isdir(path):
        fault = "is neither name=value nor a file" if flag == "--hparams" else "is no file"
        raise ZooError(f"{flag}: {path} {fault}; {suggest_path(path)}")
    content = read_bytes(path, _LARGEST_FILE_BYTES + 1)
    if len(content) > _LARGEST_FILE_BYTES:
        raise ZooError(f"{path}: is over 1 MB, too large for hparams; check the path")
    try:
        # JSON may be indented with tabs, and YAML may not.
        values = json.loads(content, parse_int=str, parse_float=str)
    except ValueError:
        values = _yaml(content, path) or {}
    if not isinstance(values, dict):
        raise ZooError(f"{path}: must hold lines of the form name: value")
    return values


def _yaml(text: str | bytes, place: str) -> Any:
    try:
        # This loader makes only strings, lists and dicts, so a label such as "no" or "01" survives.
        return yaml.load(text, Loader=yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        line = f", line {mark.line + 1}" if mark and isinstance(text, bytes) else ""
        raise ZooError(f"{place}{line}: is not valid YAML ({error.problem})") from error
    except yaml.YAMLError as error:
        raise ZooError(f"{place}: is not text in UTF-8 or UTF-16; save it as UTF-8") from error


def build(kind: type[_T], values: Mapping[str, Any]) -> _T:
    """An instance of the dataclass, with each value converted to its field's type."""
    for name in _FLAGS:
        if name in values and name not in inspect.signature(kind).parameters:
            raise ZooError(
                f"unknown hparam {name!r}; it is a flag of its own: write --{name}=VALUE"
            )
    return from_mapping(kind, values, hint=" (--print_hparams lists them)")


def to_yaml(hparams: Any, unset: Collection[str] = ()) -> str:
    """Text that `--hparams=FILE` reads back. The `unset` ones become comments."""
    values = {name: value for name, value in dump(hparams).items() if name not in unset}
    text = yaml.safe_dump(values, default_flow_style=None, allow_unicode=True, width=999)
    return text + "".join(f"# {name}: follows the data, unless set\n" for name in sorted(unset))
