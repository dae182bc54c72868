"""How tags spell spans: IOB1, IOB2, IOBES and their relatives."""

import functools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

OUTSIDE = "O"
PLAIN = "plain"  # tags that mark no spans, such as parts of speech
# The prefix of a span's first, inner and last token, and of a span of one token.
PREFIXES = {
    "IOB1": "IIII",  # and B for a span that touches one of its own type
    "IOB2": "BIIB",
    "IOE2": "IIEE",
    "IOBES": "BIES",
    "BILOU": "BILU",
    "BMES": "BMES",
}

_SPAN_TAG = re.compile(r"([BIESLUM])(?:([-_])(.+))?", re.DOTALL)


class Span(NamedTuple):
    type: str
    start: int
    end: int  # one past its last token


@functools.lru_cache(maxsize=1 << 14)
def parts(tag: str) -> tuple[str, str, str] | None:
    """`B-PER` is ("B", "-", "PER"). None for what is no tag of a span."""
    match = _SPAN_TAG.fullmatch(tag)
    return (match[1], match[2] or "", match[3] or "") if match else None


def fits(tag: str) -> bool:
    return tag == OUTSIDE or parts(tag) is not None


def spans(tags: Sequence[str]) -> Iterator[Span]:
    """Reads any scheme, and an illegal sequence too, as conlleval does."""
    start, kind = None, ""
    for index, tag in enumerate([*tags, OUTSIDE]):
        prefix, _, its_type = parts(tag) or (OUTSIDE, "", "")
        if start is not None and (prefix in "OBSU" or its_type != kind):
            yield Span(kind, start, index)
            start = None
        if start is None and prefix != OUTSIDE:
            start, kind = index, its_type
        if start is not None and prefix in "ELSU":
            yield Span(kind, start, index + 1)
            start = None


def detect(tags: Collection[str], opened_with_b: int, opened_with_i: int) -> str:
    """The counts are of spans that touch none of their own type, where IOB1 and IOB2 differ."""
    prefixes = {found[0] for tag in tags if (found := parts(tag))}
    if not all(map(fits, tags)) or not prefixes & {"B", "I", "S", "U"}:
        return PLAIN
    if not any("-" in tag or "_" in tag for tag in tags) and not {"B", "I", "E"} & prefixes:
        return PLAIN
    if "M" in prefixes:
        return "BMES"
    if prefixes & {"L", "U"}:
        return "BILOU"
    if prefixes & {"E", "S"}:
        return "IOBES" if prefixes & {"B", "S"} else "IOE2"
    return "IOB1" if opened_with_i > opened_with_b else "IOB2"
