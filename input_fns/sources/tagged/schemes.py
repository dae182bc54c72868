"""How tags spell spans: IOB1, IOB2, IOBES and their relatives."""

import collections
import functools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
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

OUTSIDE_MARKS = (OUTSIDE, "o", "0", "-", "_")

_SPAN_TAG = re.compile(r"([BIESLUM])(?:([-_])(.+))?", re.DOTALL)
_PREFIX, _SEPARATOR, _TYPE = (
    "(?P<prefix>[BIESLUMbieslum])",
    "(?P<separator>[-_.: ])",
    "(?P<type>.+)",
)
_PREFIXED = re.compile(f"{_PREFIX}(?:{_SEPARATOR}{_TYPE})?")
_SUFFIXED = re.compile(f"(?:{_TYPE}{_SEPARATOR})?{_PREFIX}")


class Span(NamedTuple):
    type: str
    start: int
    end: int  # one past its last token


class Notation(NamedTuple):
    """How a data set writes what is here called B-PER and O: also b-per, PER_B, o or -."""

    separator: str = "-"
    is_lower: bool = False
    is_suffix: bool = False
    outside: str = OUTSIDE

    @functools.lru_cache(maxsize=1 << 14)  # noqa: B019
    def standard(self, tag: str) -> str:
        """A tag that is not in this notation stays as it is."""
        match = (_SUFFIXED if self.is_suffix else _PREFIXED).fullmatch(tag)
        if not match or match["separator"] not in (None, self.separator):
            return OUTSIDE if tag == self.outside else tag
        if match["prefix"].islower() and not self.is_lower:
            return tag
        return "-".join(filter(None, [match["prefix"].upper(), match["type"]]))

    def fits(self, tag: str) -> bool:
        return fits(self.standard(tag))

    def spelled(self, prefix: str, kind: str) -> str:
        pieces = [prefix.lower() if self.is_lower else prefix, *filter(None, [kind])]
        return self.separator.join(reversed(pieces) if self.is_suffix else pieces)


STANDARD = Notation()


def notation_of(counts: Mapping[str, int]) -> Notation:
    """That of most of the tags. Only B and I vouch for an unusual one, since size_s is no span."""
    votes = collections.Counter(
        Notation(match["separator"], match["prefix"].islower(), pattern is _SUFFIXED)
        for pattern in (_PREFIXED, _SUFFIXED)
        for match in filter(None, map(pattern.fullmatch, counts))
        if match["type"] and (match["prefix"] in "BIbi" or parts(match[0]))
    )
    untyped = Notation(is_lower="b" in counts and "B" not in counts)
    outsides = [t for t in counts if t.lower() in (*OUTSIDE_MARKS, "other", "out", "none")]
    outside = max(outsides, key=counts.__getitem__, default=OUTSIDE)
    return max(votes, key=votes.__getitem__, default=untyped)._replace(outside=outside)


def marks_spans(tags: Sequence[str], notation: Notation | None = None) -> bool:
    """Single letters alone, such as U and L for a word's case, are no evidence. Nor are blanks."""
    notation = notation or notation_of(collections.Counter(tags))
    fitting = list(filter(notation.fits, tags))
    is_telling = any(
        tag == OUTSIDE or (len(tag) > 1 and tag != notation.outside) for tag in fitting
    )
    return is_telling and len(fitting) > 0.8 * len(tags)


def renamed(tag: str, names: Mapping[str, str], *, in_any_notation: bool) -> str:
    """A renaming is of a whole tag, or of a type whatever its prefix."""
    if tag in names or not (in_any_notation or parts(tag)):
        return names.get(tag, tag)
    for pattern in (_PREFIXED, _SUFFIXED) if in_any_notation else (_PREFIXED,):
        if (match := pattern.fullmatch(tag)) and (new := names.get(match["type"])) is not None:
            is_dropped = new in (OUTSIDE_MARKS if in_any_notation else [OUTSIDE])
            return (
                new if is_dropped else tag[: match.start("type")] + new + tag[match.end("type") :]
            )
    return tag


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


def span_statistics(
    pairs: Mapping[tuple[str, str], int], notation: Notation
) -> tuple[collections.Counter[str], set[str]]:
    """From neighbouring tags: the counts for `detect`, and the types of spans of several tokens."""
    openings: collections.Counter[str] = collections.Counter()
    long_types = set()
    for pair, count in pairs.items():
        standard = list(map(notation.standard, pair))
        found = list(spans(standard))
        if found and found[0][1:] == (0, 2):
            long_types.add(found[0].type)
        elif found and found[-1].start == 1 and len({one.type for one in found}) == len(found):
            openings[standard[1][0]] += count
    return openings, long_types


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
