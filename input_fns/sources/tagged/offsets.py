"""Turns spans that are given by their offsets in a text into a tag for each token."""

import bisect
import collections
import itertools
from collections.abc import Callable, Sequence

from input_fns.errors import DataError
from input_fns.sources.names import counted, shown
from input_fns.sources.tagged.annotations import Annotation
from input_fns.sources.tagged.raw_text import PlacedTokens
from input_fns.sources.tagged.schemes import OUTSIDE
from input_fns.sources.tagged.sentence import Flaws

# How much a character adds to an offset, where that is not always 1.
_WIDTHS: dict[str, Callable[[str], int]] = {
    "UTF-16": lambda letter: 1 + (letter > "\uffff"),  # in a browser, an emoji counts twice
    "UTF-8": lambda letter: len(letter.encode()),
    "CRLF": lambda letter: 1 + (letter == "\n"),  # reading a CSV file has dropped the CR
}
_CHARACTERS = "characters"


class Aligner:
    """Serves one file, since a text that leaves the unit of its offsets open follows the others."""

    def __init__(self, flaws: Flaws) -> None:
        self._flaws = flaws
        self._units: collections.Counter[str] = collections.Counter()

    def tags(self, where: str, tokens: PlacedTokens, spans: Sequence[Annotation]) -> list[str]:
        """Of spans that share a token, the longest is kept."""
        text, tags = tokens.text, [OUTSIDE] * len(tokens)
        starts, ends = ([place[side] for place in tokens.places] for side in (0, 1))
        kept = set()

        def flaw(span: Annotation, cause: str) -> None:
            marked = f"the {shown(span.label)} span {shown(text[span.start : span.end])}"
            self._flaws.add(cause, f"{where}: {marked} {cause}")

        for span in sorted(self._in_characters(tokens, spans), key=lambda one: one.start - one.end):
            if not 0 <= span.start <= span.end <= len(text):
                raise DataError(
                    f"{where}: has a span from {span.start} to {span.end}, in a text of "
                    f"{counted(len(text), 'character')}; correct its offsets"
                )
            first, stop = (
                bisect.bisect_right(ends, span.start),
                bisect.bisect_left(starts, span.end),
            )
            if not text[span.start : span.end].strip() or first >= stop:
                flaw(span, "is blank, so it is left out")
            elif (first, stop, span.label) in kept:
                continue
            elif tags[first:stop].count(OUTSIDE) < stop - first:
                flaw(span, "overlaps another that is at least as long, so it is left out")
            else:
                if span.quote and span.quote.split() != text[span.start : span.end].split():
                    flaw(span, "is not the text that it quotes; check its offsets")
                elif starts[first] < span.start or span.end < ends[stop - 1]:
                    flaw(span, "cuts a token, so it is widened to whole ones; check its offsets")
                tags[first:stop] = [f"B-{span.label}", *[f"I-{span.label}"] * (stop - first - 1)]
                kept.add((first, stop, span.label))
        return tags

    def _in_characters(self, tokens: PlacedTokens, spans: Sequence[Annotation]) -> list[Annotation]:
        """No tool says what its offsets count, so this takes the unit that fits the tokens best."""
        text, readings = tokens.text, {_CHARACTERS: [_to_quote(tokens.text, one) for one in spans]}
        if not spans or (text.isascii() and "\n" not in text):
            return readings[_CHARACTERS]
        for unit, width in _WIDTHS.items():
            index = {
                n: at for at, n in enumerate(itertools.accumulate(map(width, text), initial=0))
            }
            if all(one.start in index and one.end in index for one in spans):
                moved = [one._replace(start=index[one.start], end=index[one.end]) for one in spans]
                readings[unit] = [_to_quote(text, one) for one in moved]
        starts, ends = ({place[side] for place in tokens.places} for side in (0, 1))
        fits = {
            unit: sum(
                (one.start in starts) + (one.end in ends) + (text[one.start : one.end] == one.quote)
                for one in reading
            )
            for unit, reading in readings.items()
        }
        # Another unit must fit wholly, or it would only shift a span that cuts a token.
        best = [unit for unit in fits if fits[unit] == max(fits.values()) >= 2 * len(spans)]
        self._units.update(best)
        return readings[max(best or readings, key=self._units.__getitem__)]


def of_its_tokens(span: Annotation, tokens: PlacedTokens) -> Annotation:
    """Prodigy's numbers of tokens are surer than offsets."""
    if not span.tokens or not 0 <= span.tokens[0] <= span.tokens[1] < len(tokens):
        return span
    first, last = (tokens.places[number] for number in span.tokens)
    return span._replace(start=first[0], end=last[1])


def _to_quote(text: str, span: Annotation) -> Annotation:
    """Some tools give the offset of the last character, and not of the one after it."""
    quotes = (text[span.start : span.end + more].strip() for more in (0, 1))
    if span.other_label and span.label in quotes:
        span = span._replace(label=span.other_label, quote=span.label)
    is_short = span.quote and text[span.start : span.end + 1] == span.quote
    return span._replace(end=span.start + len(span.quote or "")) if is_short else span
