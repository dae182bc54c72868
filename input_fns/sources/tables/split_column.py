"""`--split_column`: which rows of a table are for training, for validation and for testing."""

from collections.abc import Iterator

import numpy as np

from input_fns.errors import DataError
from input_fns.sources.names import shown
from input_fns.sources.source import Layout, Part
from input_fns.sources.stream import Warn, digest_of
from input_fns.sources.tables import roles
from input_fns.sources.tables.chunk import Chunk
from input_fns.sources.tables.source import TableSource


def of_part(table: TableSource, part: Part) -> TableSource:
    """Labels are read only from that part's rows. Training also takes those for validation."""
    if not (wanted := table.options.split_column):
        return table
    kept = [part, "validation"] if part == "train" else [part]

    def chunks(trained: Layout | None, labelled: bool, warn: Warn) -> Iterator[Chunk]:
        has_rows = not labelled
        for chunk in table.chunks(trained, labelled, warn):
            name = chunk.names.find(wanted)
            if labelled and name is None and part == "train" and not chunk.sparse:
                raise chunk.names.error(chunk.file, wanted, "split_column")
            if not labelled or (name is None and part != "train"):  # a later file may have none
                has_rows = True
                yield chunk
                continue
            parts = roles.parts(chunk, name)
            has_rows = has_rows or bool(np.any(parts == part))
            yield from filter(len, [chunk.filter(np.isin(parts, kept))])
        if not has_rows:
            value = "val" if part == "validation" else part
            raise DataError(
                f"{table.where}: no row has {value} in {shown(wanted)}; mark some rows so, or "
                "name a file without that column"
            )

    def fingerprint() -> str:
        return digest_of(f"{table.fingerprint()} {part}")

    return TableSource(table.name, table.where, chunks, fingerprint, table.options)
