"""spaCy's training pairs, `("Ada ran", {"entities": [(0, 3, "PER")]})`, in JSON or in Python."""

import re
from collections.abc import Iterator
from typing import Any

from input_fns.errors import DataError
from input_fns.sources.names import shown
from input_fns.sources.tables import decoding
from input_fns.sources.tables.chunk import ReadRequest
from input_fns.sources.tagged import cell_values
from input_fns.sources.tagged.rows import Row

_ASSIGNMENT = re.compile(r"\s*(\w+\s*=\s*)?")  # TRAIN_DATA =
_START = re.compile(r"""[\[(]\s*[\[(]?\s*['"]|\{\s*"classes\"""")
_PAIR = re.compile(r"""['"]\s*,\s*\{\s*['"]entities['"]\s*:""")


def are_in(request: ReadRequest) -> bool:
    start = request.start[: 1 << 16].replace(b"\0", b"").decode("ascii", "ignore")
    head = _ASSIGNMENT.sub("", start, count=1)
    return bool(_START.match(head) and _PAIR.search(head))


def rows(request: ReadRequest) -> Iterator[Row]:
    """The file is one list, or has a pair on each line."""
    text = _ASSIGNMENT.sub("", "".join(decoding.pieces(request)), count=1).strip()
    lines = [line.strip().rstrip(",") for line in text.split("\n") if line.strip()]
    is_one_list = not _is_pair(_pair_on(lines[0]))
    pairs = cell_values.parsed(text) if is_one_list else list(map(_pair_on, lines))
    if isinstance(pairs, dict):  # NER Annotator's export, which has null for a text that it skipped
        pairs = pairs.get("annotations")
    if not isinstance(pairs, list):
        raise DataError(f"{request.name}: is not a whole list in JSON or in Python; correct it")
    for number, pair in enumerate(pairs, 1):
        if _is_pair(pair):
            cells = {"text": pair[0], "entities": pair[1].get("entities", [])}
            yield Row(f"example {number}", cells)
        elif pair is not None:
            raise DataError(
                f"{request.name}, example {number}: is {shown(pair)}, but must be like "
                '["Ada ran", {"entities": [[0, 3, "PER"]]}]'
            )


def _pair_on(line: str) -> Any:
    listed = cell_values.parsed(f"[{line}]")
    return listed[0] if isinstance(listed, list) and len(listed) == 1 else line


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and list(map(type, value)) == [str, dict]
