"""A text file's lines, and the comments among them."""

import re
from collections.abc import Iterator

from input_fns.sources.tables import decoding
from input_fns.sources.tables.chunk import Request
from input_fns.sources.tagged.sentence import Sentence

FACT = re.compile(r"#\s*([\w. -]+?)\s*=\s*(.*)")  # such as "# sent_id = 7"


def numbered(request: Request) -> Iterator[tuple[int, str]]:
    """Files that were joined with `cat` have a byte-order mark where each began."""
    for block in decoding.blocks(request):
        for number, line in enumerate(block.data.decode().split("\n")[:-1], block.first_line):
            is_marked = line.startswith("\ufeff") and line[1:2] not in (" ", "\t")
            yield number, line[1:] if is_marked else line


def read(request: Request) -> Iterator[Sentence]:
    """One sentence a line, blank lines included, with white space between its tokens."""
    for number, line in numbered(request):
        yield Sentence(request.name, f"line {number}", "text", {"tokens": line.split()})
