"""Learns a vocabulary by merging the most frequent neighbours (Sennrich et al., 2016).

Hugging Face's trainer works the same way, but breaks ties differently in each run.
"""

import collections
import heapq
import itertools
from collections.abc import Mapping

from input_fns.tokenizers.pieces import BERT_PIECES
from input_fns.tokenizers.wordpiece.tokenizer import CONTINUES, LONGEST_WORD

_Pair = tuple[str, str]


def learn(counts: Mapping[str, int], size: int, min_count: int) -> list[str]:
    """At most `size` pieces: the special ones, characters, then merges seen `min_count` times."""
    pieces = dict.fromkeys(BERT_PIECES.values())
    kept = {word: n for word, n in counts.items() if len(word) <= LONGEST_WORD}
    words = _Words({word: n for word, n in kept.items() if word not in pieces})
    pieces |= dict.fromkeys(words.alphabet())
    while len(pieces) < size and (pair := words.most_frequent(min_count)):
        pieces[words.merge(pair)] = None
    return list(pieces)[:size]


class _Words:
    """Each word as its pieces so far, with a count of every pair of neighbours."""

    def __init__(self, counts: Mapping[str, int]) -> None:
        self._words = [[word[0], *(CONTINUES + one for one in word[1:])] for word in counts]
        self._counts = list(counts.values())
        self._pairs: collections.Counter[_Pair] = collections.Counter()
        self._holders: dict[_Pair, set[int]] = collections.defaultdict(set)
        for index in range(len(self._words)):
            self._tally(index, +1)
        self._heap = sorted((-count, pair) for pair, count in self._pairs.items())

    def alphabet(self) -> list[str]:
        """The most frequent first. A letter or digit may later stand anywhere in a word."""
        seen: collections.Counter[str] = collections.Counter()
        for word, count in zip(self._words, self._counts, strict=True):
            for piece in word:
                seen[piece] += count
        for one in [piece[-1] for piece in seen]:
            if one.isdigit() or one.lower() != one.upper():
                seen.update({one: 0, CONTINUES + one: 0})
        return sorted(seen, key=lambda piece: (-seen[piece], piece))

    def most_frequent(self, min_count: int) -> _Pair | None:
        while self._heap:
            negated, pair = heapq.heappop(self._heap)
            if self._pairs[pair] == -negated:  # else the count has changed since
                return pair if -negated >= min_count else None
        return None

    def merge(self, pair: _Pair) -> str:
        merged = pair[0] + pair[1].removeprefix(CONTINUES)
        before: dict[_Pair, int] = {}
        for index in self._holders.pop(pair):
            old, new = self._words[index], list[str]()
            for piece in old:
                if new and (new[-1], piece) == pair:
                    new[-1] = merged
                else:
                    new.append(piece)
            for touched in itertools.chain(itertools.pairwise(old), itertools.pairwise(new)):
                before.setdefault(touched, self._pairs[touched])
            self._tally(index, -1)
            self._words[index] = new
            self._tally(index, +1)
        for touched, count in before.items():
            if self._pairs[touched] not in (0, count):
                heapq.heappush(self._heap, (-self._pairs[touched], touched))
        return merged

    def _tally(self, index: int, sign: int) -> None:
        for pair in itertools.pairwise(self._words[index]):
            self._pairs[pair] += sign * self._counts[index]
            if sign > 0:
                self._holders[pair].add(index)
