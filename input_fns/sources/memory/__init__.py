"""Rows that a Python program holds, as a source."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from input_fns.errors import DataError
from input_fns.sources.memory import images, tables, tensors, tokens
from input_fns.sources.source import ColumnSpec, Layout, Rows, Source


class InMemory(Source):
    """`aliases` are further names for the layout's columns, such as those of an export's inputs."""

    def __init__(self, rows: Any, aliases: Mapping[str, str]) -> None:
        self._rows, self._aliases = rows, aliases

    def fingerprint(self) -> str:
        raise NotImplementedError

    def survey(self, wanted: ColumnSpec) -> Layout:
        raise NotImplementedError

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        numbered, kind = enumerate(_iterate(self._rows)), layout.inputs[0].kind
        named = ((tables.where(index), row) for index, row in numbered)
        if kind == "image":
            return images.read(named, layout.inputs[0].name)
        if kind == "tensor":
            return tensors.read(named, layout.inputs)
        if kind == "tokens":
            return tokens.read(
                ((i, tables.sentence(row, i)) for i, row in numbered), layout, self._aliases
            )
        return tables.read(numbered, layout, self._aliases)


def _iterate(rows: Any) -> Iterable[Any]:
    for method in ("to_pylist", "to_dicts"):  # Arrow, Polars
        if hasattr(rows, method):
            return list(getattr(rows, method)())
    if hasattr(rows, "columns") and hasattr(rows, "to_dict"):  # pandas
        return list(rows.to_dict("records"))
    if isinstance(rows, str | bytes | bytearray | Mapping | set) or not np.iterable(rows):
        raise DataError(
            f"predict takes a list of rows, and got one {type(rows).__name__}; for a single row, "
            "write predict([row])"
        )
    return iter(rows)
