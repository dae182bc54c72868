"""The lines that fastText learns from: `__label__spam Win a prize`."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from input_fns.sources.tables import decoding
from input_fns.sources.tables.chunk import Chunk, ReadRequest

# fastText's own examples put a comma between the label and the text.
_LABEL = re.compile(r"(?<![^\s,])__label__([^\s,]+)(?:\s*,)?\s*")


def is_in(request: ReadRequest, text: str) -> bool:
    """A file whose columns have names is a table, whatever its labels look like."""
    lines = [line for line in text.splitlines()[:100] if line.strip()]
    if request.options.column_names or request.trained_style.column_names or not lines:
        return False
    labelled = [bool(_LABEL.search(line)) for line in lines]
    return labelled[0] and 2 * sum(labelled) > len(lines)


def read(request: ReadRequest) -> Iterator[Chunk]:
    for block in decoding.blocks(request):
        lines = block.data.decode().split("\n")[:-1]
        labels = [list(dict.fromkeys(_LABEL.findall(line))) or None for line in lines]
        columns = {
            request.text_column: pa.array([_LABEL.sub("", line) for line in lines]),
            request.options.label_column or "label": pa.array(labels, pa.list_(pa.string())),
        }
        chunk = Chunk(request.name, columns, block.first_line + np.arange(len(lines)))
        yield chunk.filter(np.array([bool(line.strip()) or not request.labelled for line in lines]))
