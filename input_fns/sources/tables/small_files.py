"""Many small files with one header, which are read as one: a read costs the same at any size."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from input_fns.errors import DataError
from input_fns.sources.tables.chunk import Chunk, ReadRequest
from input_fns.sources.tables.limits import START_BYTES

# What a file shows of how its dates and numbers are written. Each pair holds two opposite habits.
_HABITS = (
    (rb"\b(1[3-9]|[23]\d)[/.-]\d\d?[/.-]\d\d", rb"\b\d\d?[/.-](1[3-9]|[23]\d)[/.-]\d\d"),
    (rb"\d\.\d", rb'\d,\d+["\t;|]|["\t;|]-?\d+,\d'),
)
_SIGNS = [re.compile(sign) for pair in _HABITS for sign in pair]

Read = Callable[[ReadRequest], Iterator[Chunk]]


def read_all(requests: Iterable[ReadRequest], read: Read) -> Iterator[Chunk]:
    """What `read` gives for each file in turn, but in fewer chunks."""
    for group in _groups(requests):
        chunks = _read_as_one(group, read) if len(group) > 1 else None
        yield from chunks or (chunk for request in group for chunk in read(request))


def _groups(requests: Iterable[ReadRequest]) -> Iterator[list[ReadRequest]]:
    group: list[ReadRequest] = []
    header: bytes | None = None
    size, habits = 0, [False] * len(_SIGNS)
    for request in requests:
        own = [bool(sign.search(request.start)) for sign in _SIGNS]
        both = [one or other for one, other in zip(habits, own, strict=True)]
        is_alike = _are_mixed(both) == _are_mixed(habits) == _are_mixed(own)
        size += len(request.start) + 1
        if header is None or _header(request) != header or size >= START_BYTES or not is_alike:
            yield from [group] if group else ()
            group, header, size, both = [], _header(request), len(request.start) + 1, own
        group.append(request)
        habits = both
    yield from [group] if group else ()


def _are_mixed(habits: list[bool]) -> list[bool]:
    return [one and other for one, other in zip(habits[::2], habits[1::2], strict=True)]


def _header(request: ReadRequest) -> bytes | None:
    """The first line, which JSON Lines does without. None if the file must be read alone."""
    first, line_end, rows = request.start.partition(b"\n")
    skips = request.options.skip_rows or request.trained_style.skip_rows
    is_text = request.is_in_memory and b"\x00" not in request.start and not request.sheet
    if skips or not is_text or first.count(b'"') % 2 or rows.count(b'"') % 2:
        return None
    if request.suffix in (".jsonl", ".ndjson"):
        return b"" if first.startswith(b"{") else None
    return first + line_end if rows.strip() else None


def _read_as_one(group: list[ReadRequest], read: Read) -> list[Chunk] | None:
    """None if there is anything to say, since that must name the right file."""
    header = _header(group[0]) or b""
    bodies = [request.start[len(header) :].removesuffix(b"\n") + b"\n" for request in group]
    warnings: list[str] = []
    joined = dataclasses.replace(group[0], start=header + b"".join(bodies), warn=warnings.append)
    try:
        chunks = list(read(joined))
    except DataError:
        return None
    has_header = all(one.style.header and not one.style.column_names for one in chunks)
    if warnings or (header and not has_header):
        return None
    names = np.array([request.name for request in group], object)
    before = np.cumsum([0, *(body.count(b"\n") for body in bodies)])  # lines, in earlier files

    def placed(chunk: Chunk) -> Chunk:
        file = np.searchsorted(before, chunk.places - bool(header)) - 1
        return dataclasses.replace(chunk, places=chunk.places - before[file], files=names[file])

    return list(map(placed, chunks))
