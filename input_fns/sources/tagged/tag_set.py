"""The states that a model of tags tells apart, the same whatever the user's scheme.

State 0 is outside any span. Each type then has four: first, inner, last and only token. With plain
tags, each tag is a type with one state. One more type, after the model's own, stands for every
type that training did not have.
"""

from collections.abc import Sequence

import numpy as np

from input_fns.sources.source import Layout
from input_fns.sources.tagged import schemes

FIRST, INNER, LAST, ONLY = range(4)


class TagSet:
    def __init__(self, layout: Layout) -> None:
        tagging = layout.tagging
        assert tagging is not None
        self.scheme, self.types = tagging.scheme, tagging.types
        self.notation = schemes.Notation(
            tagging.separator, tagging.is_lower, tagging.is_suffix, tagging.outside
        )
        self.has_spans = self.scheme != schemes.PLAIN
        self._numbers = {name: number for number, name in enumerate(self.types)}
        numbers = np.arange(len(self.types) + 1, dtype=np.int32)
        # By state, the unseen type's included: its type (-1 outside), and its place in a span.
        if self.has_spans:
            self.type_of = np.r_[-1, np.repeat(numbers, 4)].astype(np.int32)
            self._role = np.r_[ONLY, np.tile(np.arange(4), len(numbers))]
        else:
            self.type_of, self._role = numbers, np.full(len(numbers), ONLY)
        self.opens = np.isin(self._role, (FIRST, ONLY))
        self.closes = np.isin(self._role, (LAST, ONLY))
        self.size = int(np.sum(self.type_of < len(self.types)))  # the model's own states
        # A type whose spans were never longer than a token is never given a longer one.
        longer = [self._numbers[name] for name in tagging.types_of_long_spans]
        is_known = self.type_of < len(self.types)
        self.possible = is_known & ((self._role == ONLY) | np.isin(self.type_of, longer))

    def spans(self, tags: Sequence[str]) -> list[schemes.Span]:
        """A plain tag is a span of one token."""
        if self.has_spans:
            return list(schemes.spans(list(map(self.notation.standard, tags))))
        return [schemes.Span(tag, index, index + 1) for index, tag in enumerate(tags)]

    def states(self, tags: Sequence[str]) -> np.ndarray:
        unseen = len(self.types)
        if not self.has_spans:
            return np.array([self._numbers.get(tag, unseen) for tag in tags], np.int32)
        stray = 1 + 4 * unseen + ONLY
        states = np.array([0 if self.notation.fits(tag) else stray for tag in tags], np.int32)
        for kind, start, end in self.spans(tags):
            base = 1 + 4 * self._numbers.get(kind, unseen)
            states[start:end] = base + INNER
            states[start] = base + FIRST
            states[end - 1] = base + (LAST if end - start > 1 else ONLY)
        return states

    def legal(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which state may start a sentence [K], follow which [K, K], and end a sentence [K]."""
        kind, opens, closes, possible = (
            values[: self.size] for values in (self.type_of, self.opens, self.closes, self.possible)
        )
        goes_on = np.outer(~closes, ~opens) & np.equal.outer(kind, kind)
        follows = (np.outer(closes, opens) | goes_on) & np.outer(possible, possible)
        return opens & possible, follows, closes & possible

    def spellings(self, *, touching: bool = False) -> list[str]:
        """Each state's tag in the user's scheme, after a token of another type or of its own."""
        if not self.has_spans:
            return [*self.types, ""]
        prefixes = schemes.PREFIXES["IOB2" if touching and self.scheme == "IOB1" else self.scheme]
        tags = [self.notation.spelled(prefix, name) for name in self.types for prefix in prefixes]
        return [self.notation.outside, *tags, *[""] * 4]
