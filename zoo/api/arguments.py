"""Python's values as the text of flags, so that a function is checked just as its command is."""

import csv
import dataclasses
import io
import json
import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from input_fns.sources import label_map


def of_flag(name: str, value: Any, *, is_text: bool) -> list[str]:
    """The arguments that give a flag this value. `is_text` says that it takes no number."""
    if name == "hparams":
        texts = _hparams(value)
    elif name == "label_map" and isinstance(value, Mapping):
        renamed = {_text(old): "" if new is None else _text(new) for old, new in value.items()}
        texts = [label_map.to_text(renamed)]
    elif isinstance(value, Mapping):
        texts = [_joined(f"{key}={item}" for key, item in value.items())]
    elif _is_list(value):
        texts = [_joined(map(str, value))]
    elif isinstance(value, float) and value.is_integer() and not is_text:
        texts = [str(int(value))]
    else:
        texts = [os.fsdecode(value) if isinstance(value, os.PathLike) else str(value)]
    return [f"--{name}={text}" for text in texts]


def _is_list(value: Any) -> bool:
    is_scalar = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Collection) and not is_scalar


def _joined(items: Iterable[str]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(items)
    return line.getvalue()


def _hparams(value: Any) -> list[str]:
    if _is_list(value):
        return [text for one in value for text in _hparams(one)]
    plain = _plain(value)
    if not isinstance(plain, dict):
        return [plain]
    return [f"{name}={_yaml(one)}" for name, one in plain.items()]


def _yaml(value: Any) -> str:
    if (
        isinstance(value, str)
        and value.replace("_", "").replace(".", "").replace("-", "").isalnum()
    ):
        return value
    # Pairs are split at commas and brackets, by a rule that knows no escaped quote.
    return json.dumps(value, ensure_ascii=False).replace("\\\\", "\\x5c").replace('\\"', "\\x22")


def _plain(value: Any) -> Any:
    """Dicts, lists and strings, which is what the text of hparams is parsed into."""
    if value is None:
        return "null"
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = vars(value)
    if isinstance(value, Mapping):
        return {_text(key): _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if _is_list(value) else _text(value)


def _text(value: Any) -> str:
    """As a reader spells a cell."""
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    is_bool = not isinstance(value, str) and str(value) in ("True", "False")
    return str(value).lower() if is_bool else str(value)
