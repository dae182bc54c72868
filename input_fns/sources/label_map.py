"""The text of `--label_map=old=new,...`, whose labels may themselves hold `=` and `,`."""

import re
from collections.abc import Mapping

from input_fns.errors import DataError

_ITEM = re.compile(r"(?:\\.|[^,\\]|\\$)+", re.DOTALL)
_EQUALS_OR_ESCAPE = re.compile(r"\\.|=", re.DOTALL)


def parse(text: str) -> dict[str, str]:
    """A backslash protects the next character. The `=` of `<=` and `>=` needs none."""
    mapping = {}
    for item in _ITEM.findall(text):
        signs = [m.start() for m in _EQUALS_OR_ESCAPE.finditer(item) if m.group() == "="]
        if len(signs) > 1:
            signs = [at for at in signs if item[at - 1 : at] not in ("<", ">")]
        if len(signs) != 1:
            raise DataError(
                f"--label_map: cannot tell the old label from the new in {item!r}; write old=new, "
                "with a backslash before any = or , that is part of a label"
            )
        old, new = item[: signs[0]], item[signs[0] + 1 :]
        mapping[_unescaped(old)] = _unescaped(new)
    return mapping


def _unescaped(label: str) -> str:
    return re.sub(r"\\(.)", r"\1", label.strip(), flags=re.DOTALL)


def to_text(mapping: Mapping[str, str]) -> str:
    """The inverse of `parse`, with backslashes only if they are needed."""
    plain = ",".join(f"{old}={new}" for old, new in mapping.items())
    try:
        if parse(plain) == mapping:
            return plain
    except DataError:
        pass
    escaped = [[re.sub(r"([\\,=])", r"\\\1", label) for label in pair] for pair in mapping.items()]
    return ",".join(f"{old}={new}" for old, new in escaped)
