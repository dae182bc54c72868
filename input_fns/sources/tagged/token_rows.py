"""Gathers rows that hold one token each into sentences."""

import itertools
import re
from collections.abc import Collection, Mapping, Sequence

from input_fns.errors import DataError
from input_fns.sources.names import NameIndex, normalise
from input_fns.sources.tables.cells import MISSING_CATEGORY
from input_fns.sources.tables.chunk import ReadRequest
from input_fns.sources.tagged import roles, schemes
from input_fns.sources.tagged.sentence import MOST_TOKENS, TOO_LONG, Sentence

_SENTENCE_NAME = re.compile(
    r"sid|(sent|sentence|doc|document)_?(id|idx|index|no\.?|nr|num|number|#)"
)
_FIRST_SENTENCE_NAMES = ("sentence_id", "sentence #", "sentence_idx", "sent_id")  # of edition 1
_INDEX_NAME = re.compile(r"|unnamed(:?_\d+)?|__?index_level_\d+_+")


def sentence_columns(names: Collection[str]) -> list[str]:
    """Those whose names say that they tell one sentence from the next."""
    has_tokens = NameIndex(names).find(*roles.WORD_NAMES, "text")
    return [
        name
        for name in names
        if _SENTENCE_NAME.fullmatch(normalise(name))
        or (has_tokens and normalise(name) == "sentence")
    ]


def comes_in_runs(cells: Sequence[str], blocks: int = 1) -> bool:
    """As the id of a sentence does, whether it is on each of its rows or only on the first.

    `blocks` is how many parts blank lines cut the cells into. An id must cut them finer.
    """
    runs = _runs(cells)
    return 2 * blocks <= len(runs) == len(set(runs)) <= len(cells) / 2 and any(cells[:1])


def are_ids(cells: Sequence[str]) -> bool:
    """Of sentences or of anything longer. Numbers may start again in each document."""
    is_numbered = "".join(cells).isdecimal() and len(_runs(cells)) <= len(cells) / 2
    return is_numbered or comes_in_runs(cells, blocks=0)


def _runs(cells: Sequence[str]) -> list[str]:
    return [cell for cell, _ in itertools.groupby(filter(None, cells))]


def counts_up(cells: Sequence[str]) -> bool:
    """As the number of a row does, or that of a token in its sentence."""
    if not all(cell.isdecimal() and len(cell) < 19 for cell in cells):
        return False
    return 2 * sum(int(b) - int(a) == 1 for a, b in itertools.pairwise(cells)) > len(cells)


def numbers_tokens(cells: Sequence[str]) -> bool:
    """Whether it counts up, and starts again with each sentence."""
    return counts_up(cells) and cells[0] in cells[1:]


class Gatherer:
    """A sentence ends at a gap, or where a sentence column gets a new value. Without either, it
    ends where the numbers of its tokens start again.

    `head` has the first rows, and `blocks` is how many parts blank ones cut them into.
    """

    def __init__(
        self, request: ReadRequest, names: Sequence[str], head: Sequence[list[str]], blocks: int
    ) -> None:
        self._file, self._names = request.name, names
        self._rows: list[list[str]] = []
        self._place = ""
        self.facts: dict[str, str] = {}
        columns = dict(zip(names, zip(*head, strict=True), strict=False))
        if request.edition == 1:
            keys = self._apart = [*filter(None, [NameIndex(names).find(*_FIRST_SENTENCE_NAMES)])]
            self._blanks, self._header = frozenset([""]), tuple(n for n in names if n not in keys)
        else:
            keys, self._apart = _bookkeeping(request, names, columns, blocks)
            self._blanks, self._header = MISSING_CATEGORY, tuple(names)
        self._keys = [names.index(name) for name in keys]
        counters = [] if keys or blocks > 1 else self._apart
        self._positions = [names.index(n) for n in counters if numbers_tokens(columns.get(n, ()))]
        # Where a column marks the sentences, a rare blank row is an accident.
        is_marked = any(len(_runs(columns.get(name, ()))) >= 2 * blocks for name in keys)
        self._ends_at_gaps = request.edition == 1 or not is_marked
        self._kept = [at for at, name in enumerate(names) if name not in self._apart]
        kept = [names[at] for at in self._kept]
        marked = [name for name in kept if schemes.marks_spans(columns.get(name, ()))]
        self._tags = marked[-1] if marked and len(kept) > 1 else None
        untagged = [name for name in kept if name != self._tags]
        self._tokens = min(untagged, key=lambda name: are_ids(columns.get(name, ())), default=None)

    def is_empty(self) -> bool:
        return not self._rows

    def add(self, place: str, cells: list[str]) -> Sentence | None:
        """The sentence that has ended before this row, if one has."""
        if "" in cells and not any(cells[at] for at in self._kept):
            return self.gap()
        ended = (
            self.end()
            if (self._keys or self._positions) and self._rows and self._is_new(cells)
            else None
        )
        self._place = self._place if self._rows else place
        self._rows.append(cells)
        if len(self._rows) > MOST_TOKENS:
            raise DataError(f"{self._file}, {self._place}: {TOO_LONG}; {roles.HOW_TO_END}")
        return ended

    def _is_new(self, cells: list[str]) -> bool:
        if any(cells[at] == self._rows[0][at] for at in self._positions):
            return True
        changed = (cells[at] for at in self._keys if cells[at] != self._rows[0][at])
        return any(cell.lower() not in self._blanks for cell in changed)

    def gap(self) -> Sentence | None:
        return self.end() if self._ends_at_gaps else None

    def end(self) -> Sentence | None:
        if not self._rows:
            return None
        columns = dict(zip(self._names, map(list, zip(*self._rows, strict=True)), strict=True))
        facts = self.facts | {name: columns.pop(name)[0] for name in self._apart}
        self._rows, self.facts = [], {}
        return Sentence(
            self._file, self._place, "conll", columns, facts, self._header, self._tokens, self._tags
        )


def _bookkeeping(
    request: ReadRequest, names: Sequence[str], columns: Mapping[str, Sequence[str]], blocks: int
) -> tuple[list[str], list[str]]:
    """The sentence columns, and those together with any that number the rows or the tokens."""
    options, trained = request.options, request.trained
    flagged = [options.text_column, options.label_column, *options.column_types]
    taken = {roles.find(names, name) for name in flagged if name}
    taken |= {NameIndex(names).find(*usual) for usual in (roles.WORD_NAMES, roles.TAG_NAMES)}
    taken |= {trained.label_column, *(one.name for one in trained.inputs)} if trained else set()
    free = [name for name in names if name not in taken]
    ids = NameIndex(names).find(options.id_column or (trained and trained.id_column) or "?")
    keys = [name for name in sentence_columns(names) if name in free]
    free = [name for name in free if name in columns and len(names) > 2]
    if not NameIndex(names).find(*roles.TAG_NAMES) or schemes.marks_spans(
        columns.get(names[-1], ())
    ):
        free = [name for name in free if name != names[-1]]  # which has the tags
    if not any(normalise(name).startswith("sent") for name in keys):
        keys += [name for name in free if comes_in_runs(columns[name], max(1, blocks // 2))]
    counters = [n for n in free if _INDEX_NAME.fullmatch(normalise(n)) or counts_up(columns[n])]
    if ids and ids not in (*taken, *counters):
        keys.append(ids)
    return keys, [name for name in names if name in (*keys, *counters)]
