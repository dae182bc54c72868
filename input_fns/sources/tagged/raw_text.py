"""Cuts a text into tokens, in the same way for training and for prediction."""

import functools
import re
import unicodedata
from collections.abc import Sequence

from input_fns.sources.source import Layout

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese, Chinese and Korean, whose names end without a space.
_UNSPACED = (
    "\u0e00-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\uff66-\uff9f"
    "\U00020000-\U0003ffff"
)
_SKIN_TONES = "\U0001f3fb-\U0001f3ff"


class PlacedTokens(list[str]):
    """Tokens that know where in their text they start and end."""

    def __init__(self, text: str, places: Sequence[tuple[int, int]]) -> None:
        super().__init__(text[start:end] for start, end in places)
        self.text, self.places = text, places


def words_and_punctuation(text: str) -> PlacedTokens:
    return PlacedTokens(text, [match.span() for match in _token().finditer(text)])


def has_offsets(trained: Layout | None) -> bool:
    return bool(trained and trained.tagging and trained.tagging.has_offsets)


def tokens_as_trained(text: str, trained: Layout | None) -> list[str]:
    return words_and_punctuation(text) if has_offsets(trained) else text.split()


def placed(tokens: Sequence[str], text: str) -> PlacedTokens | None:
    """None unless the tokens, with white space between them, make up the text."""
    places, end = [], 0
    for token in tokens:
        start = text.find(token, end)
        if start < 0 or text[end:start].strip():
            return None
        end = start + len(token)
        places.append((start, end))
    return None if text[end:].strip() else PlacedTokens(text, places)


def passage(tokens: Sequence[str], start: int, end: int) -> dict[str, str | int]:
    """The text of some tokens, and its offsets in characters if those are known."""
    if not isinstance(tokens, PlacedTokens):
        return {"text": " ".join(tokens[start:end])}
    first, last = tokens.places[start][0], tokens.places[end - 1][1]
    return {"text": tokens.text[first:last], "start_offset": first, "end_offset": last}


@functools.cache
def _token() -> re.Pattern[str]:
    """A run of letters and digits, or one other character. `re` has no class of accents."""
    marks = "".join(c for c in map(chr, range(0x10000)) if unicodedata.category(c)[0] == "M")
    attached = f"[{marks}{_SKIN_TONES}\u200c\u200d]*"
    return re.compile(rf"(?:[^\W_{_UNSPACED}]+{attached})+|\S{attached}")
