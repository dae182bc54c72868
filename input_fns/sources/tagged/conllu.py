"""CoNLL-U, as in Universal Dependencies, and CoNLL-X before it."""

import itertools
import re
from collections.abc import Iterator, Sequence

from input_fns.sources.tables.chunk import Request
from input_fns.sources.tables.names import counted, shown
from input_fns.sources.tagged import lines
from input_fns.sources.tagged.sentence import MOST_TOKENS, TOO_LONG, Sentence

_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_ID = re.compile(r"[0-9]+([-.][0-9]+)?")


def matches(head: Sequence[str]) -> bool:
    if any(line.startswith("# global.columns") for line in head):
        return True
    rows = [_cells(line) for line in head if not line.startswith("#")][:1]
    return any(len(row) == len(_COLUMNS) and _ID.fullmatch(row[0]) for row in rows)


def read(request: Request) -> Iterator[Sentence]:
    """The syntactic words: neither the ranges that group them (1-2) nor empty nodes (1.1)."""
    names: Sequence[str] = request.options.column_names or _COLUMNS
    rows: list[list[str]] = []
    facts: dict[str, str] = {}
    start = 1
    for number, line in itertools.chain(lines.numbered(request), [(0, "")]):
        if not line.strip():
            if rows:
                columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
                yield Sentence(request.name, f"line {start}", "conllu", columns, facts)
            rows, facts = [], {}
        elif line.startswith("#") and (names[0].lower() == "id" or "\t" not in line):
            if fact := lines.FACT.fullmatch(line.strip()):
                facts[fact[1]] = fact[2]
                if fact[1] == "global.columns" and not request.options.column_names:
                    names = fact[2].lower().split() or names
        else:
            cells = _cells(line)
            if len(cells) != len(names):
                raise request.error(
                    number,
                    f"has {counted(len(cells), 'column')} where CoNLL-U has {len(names)}: "
                    f"{shown(line)}; correct the line",
                )
            start = start if rows else number
            if names[0].lower() != "id" or cells[0].isdecimal():
                rows.append(cells)
            if len(rows) > MOST_TOKENS:
                raise request.error(start, f"{TOO_LONG}; end each with a blank line")


def _cells(line: str) -> list[str]:
    return line.strip(" \t").split("\t") if "\t" in line else line.split()
