"""Where the records of a delimited file end, and what its quotes mean.

Arrow's parser lets a stray quote swallow the lines after it, takes `, "a, b"` for two cells, and
reports no line numbers. So the few lines that are not plain RFC 4180 are settled here first.
"""

import dataclasses
import functools
import re

QUOTED = r'"[^"]*(?:""[^"]*)*"'
_BACKSLASHED = r'"[^"\\]*(?:\\.[^"\\]*)*"'


@dataclasses.dataclass(frozen=True)
class Record:
    cells: list[str]
    end: int  # the offset after its last line feed
    lines: int = 1
    unclosed: bool = False  # whether a quote was still open where the text ended


def regular_line(delimiter: str) -> str:
    """An RE2 pattern for the lines that Arrow reads correctly as one record."""
    mark = _escaped(delimiter)
    space = "" if delimiter == " " else " *"
    cell = f'(?:{QUOTED}{space}|{space}(?:[^" {mark}][^{mark}]*)?)'
    return f"^{cell}(?:{mark}{cell})*\n$"


def _escaped(delimiter: str) -> str:
    return f"\\x{ord(delimiter):02x}"


@functools.cache
def _cell_pattern(delimiter: str, quoted: str) -> re.Pattern[str]:
    mark = _escaped(delimiter)
    space = "" if delimiter == " " else " *"
    return re.compile(f"(?:{space}({quoted}){space}|([^{mark}\n]*))([{mark}\n])")


_OPEN_TO_THE_END = re.compile(r' *"[^"]*(?:""[^"]*)*\Z')


def split(text: str, start: int, delimiter: str, width: int | None = None) -> Record:
    """The record at an offset. A quote that does not enclose a whole cell is a plain letter."""
    line_end = text.index("\n", start) + 1
    line = text[start : line_end - 1]
    literal = Record(line.split(delimiter), line_end)
    if '"' not in line:
        return literal
    record = _split_quoted(text, start, delimiter, QUOTED)
    if '\\"' in line and not re.fullmatch(regular_line(delimiter), text[start : record.end]):
        escaped = _split_quoted(text, start, delimiter, _BACKSLASHED)
        if width in (None, len(escaped.cells)):
            return escaped
    may_be_strays = delimiter == "\t" and record.lines > 1 and width in (None, len(literal.cells))
    if may_be_strays and spans_rows(text[start : record.end], delimiter):
        return literal
    if width is not None and len(record.cells) != width and len(literal.cells) == width:
        return dataclasses.replace(literal, unclosed=record.unclosed)
    return record


def spans_rows(text: str, delimiter: str) -> bool:
    """Whether each line of a record would be a row of the same width, were its quotes strays."""
    widths = {line.count(delimiter) for line in text.split("\n") if line}
    is_array = re.search(r"[\d.\]],\r?\n +[-\d\[]", text)  # as NumPy indents one
    return len(widths) == 1 and widths != {0} and not is_array


def _split_quoted(text: str, start: int, delimiter: str, quoted: str) -> Record:
    cells, unclosed, end = [], False, start
    for match in _cell_pattern(delimiter, quoted).finditer(text, start):
        inside, bare, closer = match.groups()
        if inside is None:
            cells.append(bare)
            if '"' in bare and _OPEN_TO_THE_END.match(text, match.start()):
                unclosed = True
        elif quoted is QUOTED:
            cells.append(inside[1:-1].replace('""', '"'))
        else:
            cells.append(re.sub(r'\\(["\\])', r"\1", inside[1:-1]))
        if closer == "\n":
            end = match.end()
            break
    return Record(cells, end, text.count("\n", start, end), unclosed)


def join(cells: list[str], delimiter: str) -> str:
    return '"' + f'"{delimiter}"'.join(cell.replace('"', '""') for cell in cells) + '"\n'
