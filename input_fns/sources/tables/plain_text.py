"""One text a line, blank lines included."""

from collections.abc import Iterator

import numpy as np

from input_fns.errors import DataError
from input_fns.sources.tables import decoding
from input_fns.sources.tables.chunk import Chunk, Request


def column_name(request: Request) -> str:
    return request.options.text_column or "text"


def read(request: Request) -> Iterator[Chunk]:
    if request.labelled:
        raise DataError(
            f"{request.name}: plain lines of text have no labels; "
            "use CSV, TSV or JSON Lines with a column for the text and one for the label"
        )
    if not request.takes_plain_lines:
        raise DataError(f"{request.name}: plain lines suit only a model whose input is one text")
    for block in decoding.blocks(request):
        lines = block.lines()
        places = block.first_line + np.arange(len(lines))
        yield Chunk(request.name, {column_name(request): lines}, places)
