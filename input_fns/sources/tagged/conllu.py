"""CoNLL-U, as in Universal Dependencies, and CoNLL-X before it.

The conllu library takes a line that lacks a column without a word, shifting the others, and its
errors name no line. So this splits the lines itself.
"""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from input_fns.sources.names import counted, shown
from input_fns.sources.tables.chunk import ReadRequest
from input_fns.sources.tagged.conll_dialect import FACT, numbered_lines
from input_fns.sources.tagged.sentence import MOST_TOKENS, TOO_LONG, Sentence

# In the other columns, `_` is a value: it says that a word has no features, or is in no span.
_NEED_A_VALUE = ("lemma", "upos", "xpos", "head", "deprel")

_UD_COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
_UD_ID = re.compile(r"[0-9]+([-.][0-9]+)?")


class _Forms(list[str]):
    """Words that keep their sentence's lines, so that a tree can be written among those."""

    def __init__(self, forms: Sequence[str], lines: Sequence[Sequence[str]]) -> None:
        super().__init__(forms)
        self.lines = lines  # as cells; a comment is one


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
    lines: list[list[str]] = []
    facts: dict[str, str] = {}
    start = 1
    for number, line in itertools.chain(numbered_lines(request), [(0, "")]):
        if not line.strip():
            if rows:
                columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
                if tuple(names) == _UD_COLUMNS:
                    columns["form"] = _Forms(columns["form"], lines)
                yield Sentence(request.name, f"line {start}", "conllu", columns, facts)
            rows, lines, facts = [], [], {}
        elif line.startswith("#") and (names[0].lower() == "id" or "\t" not in line):
            lines.append([line])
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
            lines.append(cells)
            start = start if rows else number
            if names[0].lower() != "id" or cells[0].isdecimal():
                rows.append(cells)
            if len(rows) > MOST_TOKENS:
                raise request.error(start, f"{TOO_LONG}; end each with a blank line")


def written(tokens: Sequence[str], tree: Mapping[str, Any], name: str) -> str:
    """A sentence with this tree. An enhanced graph would not fit it, and is left out."""
    if not tokens:
        return ""
    if isinstance(tokens, _Forms):
        lines = tokens.lines
    else:
        lines = [[f"# sent_id = {_one_line(name)}"]] if name else []
        lines += [[str(n), _one_line(one) or "_", *"_" * 8] for n, one in enumerate(tokens, 1)]
    text, at = "", 0
    for cells in map(list, lines):
        if cells[1:] and cells[0].isdecimal():
            cells[3] = _one_line(tree["tags"][at]) if "tags" in tree else cells[3]
            cells[6:9] = str(tree["heads"][at]), _one_line(tree["relations"][at]), "_"
            at += 1
        if not (cells[1:] and "." in cells[0]):
            text += "\t".join(cells) + "\n"
    return text + "\n"


def _one_line(text: str) -> str:
    return " ".join(text.split())


def lacks_a_tag(sentence: Sentence, column: str | None, tags: Sequence[str]) -> bool:
    return sentence.format == "conllu" and column in _NEED_A_VALUE and "_" in tags


def _cells(line: str) -> list[str]:
    return line.strip(" \t").split("\t") if "\t" in line else line.split()
