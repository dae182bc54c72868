"""What a client's function may be given besides JSON, and patterns as Python reads them."""

import dataclasses
import functools
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import numpy as np
import tensorflow as tf

# A function with its settings. Those may be steps too.
Step = functools.partial[Any]

_SURROGATES = range(0xD800, 0xE000)


@dataclasses.dataclass(frozen=True)
class Vocabulary:
    """A file that goes along. The function gets its lines, their numbers, or its two columns."""

    path: str
    form: Literal["lines", "numbers", "pairs"] = "numbers"


def step(function: Callable[..., Any], **settings: Any) -> Step:
    return functools.partial(function, **settings)


def rules_for_python(rewrites: Iterable[Sequence[str]]) -> list[tuple[str, str]]:
    return [(for_python(old), re.sub(r"\\(\d)", r"\\g<\1>", new)) for old, new in rewrites]


def for_python(pattern: str) -> str:
    """An RE2 pattern. `re` has no classes of Unicode, so TensorFlow's are spelt out."""
    in_class = False

    def translated(found: re.Match[str]) -> str:
        nonlocal in_class
        if found["code"]:
            return rf"\U{int(found['code'], 16):08x}"
        if found["name"]:
            return _ranges(found["name"]) if in_class else f"[{_ranges(found['name'])}]"
        if found[0] == "[" and in_class:
            return r"\["
        in_class = {"[": True, "]": False}.get(found[0], in_class)
        return found[0]

    tokens = r"\\x\{(?P<code>\w+)\}|\\p\{(?P<name>\w+)\}|\\.|[][]"
    return "(?a)" + re.sub(tokens, translated, pattern)


@functools.cache
def _ranges(name: str) -> str:
    codes = np.setdiff1d(np.arange(sys.maxunicode + 1, dtype="<u4"), _SURROGATES, True)
    everything = codes.tobytes().decode("utf-32-le")
    members = tf.strings.regex_replace(everything, rf"\P{{{name}}}+", "").numpy().decode()
    codes = np.frombuffer(members.encode("utf-32-le"), "<u4")
    runs = np.split(codes, np.flatnonzero(np.diff(codes) > 1) + 1)
    return "".join(f"{re.escape(chr(run[0]))}-{re.escape(chr(run[-1]))}" for run in runs)
