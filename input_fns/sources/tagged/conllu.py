"""CoNLL-U, as in Universal Dependencies, and CoNLL-X before it.

The conllu library takes a line that lacks a column without a word, shifting the others, and its
errors name no line. So this splits the lines itself.
"""

import itertools
import re
from collections.abc import Iterator, Sequence

from input_fns.sources.names import counted, shown
from input_fns.sources.tables.chunk import ReadRequest
from input_fns.sources.tagged.conll_dialect import FACT, numbered_lines
from input_fns.sources.tagged.sentence import MOST_TOKENS, TOO_LONG, Sentence

# In the other columns, `_` is a value: it says that a word has no features, or is in no span.
_NEED_A_VALUE = ("lemma", "upos", "xpos", "head", "deprel")

_UD_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_UD_ID = re.compile(r"[0-9]+([-.][0-9]+)?")


def is_conllu(head: Sequence[str]) -> bool:
    if any(line.startswith("# global.columns") for line in head):
        return True
    line = next((line for line in head if not line.startswith("#")), "")
    row = _cells(line)
    if len(row) != len(_UD_COLUMNS) or not _UD_ID.fullmatch(row[0]):
        return False
    return "\t" in line or any("_" in one.split() for one in head)  # else it is just ten words


def read(request: ReadRequest) -> Iterator[Sentence]:
    """The syntactic words: neither the ranges that group them (1-2) nor empty nodes (1.1)."""
    names: Sequence[str] = request.options.column_names or _UD_COLUMNS
    rows: list[list[str]] = []
    facts: dict[str, str] = {}
    start = 1
    for number, line in itertools.chain(numbered_lines(request), [(0, "")]):
        if not line.strip():
            if rows:
                columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
                yield Sentence(request.name, f"line {start}", "conllu", columns, facts)
            rows, facts = [], {}
        elif line.startswith("#") and (names[0].lower() == "id" or "\t" not in line):
            if fact := FACT.fullmatch(line.strip()):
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


def lacks_a_tag(sentence: Sentence, column: str | None, tags: Sequence[str]) -> bool:
    return sentence.format == "conllu" and column in _NEED_A_VALUE and "_" in tags


def _cells(line: str) -> list[str]:
    return line.strip(" \t").split("\t") if "\t" in line else line.split()
