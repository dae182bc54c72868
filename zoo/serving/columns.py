"""Predictions as text, a column at a time: a dict for each row costs more than a small network."""

import dataclasses
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r\n]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
_PLAIN = (1e-4, 1e9)  # between these, Arrow writes a fraction as Python does

_json = json.JSONEncoder(ensure_ascii=False).encode


@dataclasses.dataclass(frozen=True)
class PredictionColumns:
    """Predictions with the same keys, as one whose values are arrays [B] of floats or strings."""

    values: Mapping[str, Any]

    def __len__(self) -> int:
        return len(next(_leaves(self.values))[1])


Batch = list[dict[str, Any]] | PredictionColumns


def json_lines(batch: Batch) -> str:
    if isinstance(batch, list):
        return "".join(_json(one) + "\n" for one in batch)
    return _side_by_side([*_json_parts(batch.values), "\n"])


def csv_columns(batch: Batch) -> dict[str, pa.Array]:
    """The cells as a CSV file has them, under names such as `probabilities.cat`."""
    if not isinstance(batch, list):
        return {name: _spelt(values, _csv_cell) for name, values in _leaves(batch.values)}
    rows = [dict(_leaves(one)) for one in batch]
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: _texts(_csv_cell(row.get(name)) for row in rows) for name in names}


def csv_header(names: Iterable[str]) -> str:
    return _encodable(",".join(map(_csv_cell, names))) + "\r\n"


def csv_lines(names: Iterable[str], columns: Mapping[str, pa.Array]) -> str:
    parts = [part for name in names for part in (columns.get(name, _csv_cell(None)), ",")]
    return _side_by_side([*parts[:-1], "\r\n"])


def _leaves(prediction: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in prediction.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _json_parts(prediction: Mapping[str, Any]) -> Iterator[str | pa.Array]:
    for place, (name, value) in enumerate(prediction.items()):
        yield _encodable(f"{', ' if place else '{'}{_json(name)}: ")
        yield from _json_parts(value) if isinstance(value, dict) else [_spelt(value, _json)]
    yield "}"


def _csv_cell(value: Any) -> str:
    """Text is in quotes, and has an apostrophe before it if a spreadsheet would run it."""
    if isinstance(value, int | float):
        return str(value)
    text = _json(value) if isinstance(value, list) else "" if value is None else str(value)
    guard = "'" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else ""
    return '"' + guard + text.replace('"', '""') + '"'


def _spelt(values: np.ndarray, spell: Callable[[Any], str]) -> pa.Array:
    """What `spell` makes of each value of `to_json`."""
    if values.dtype != object:
        return _floats(values, spell)
    cells = values.tolist()
    places = {cell: place for place, cell in enumerate(set(cells))}
    decoded = (one.decode(errors="replace") if isinstance(one, bytes) else one for one in places)
    indices = np.fromiter(map(places.__getitem__, cells), np.int64, len(cells))
    return _texts(map(spell, decoded)).take(indices)


def _floats(values: np.ndarray, spell: Callable[[Any], str]) -> pa.Array:
    """Each is the shortest decimal that is the same number, in the array's precision."""
    texts, sizes = pa.array(values).cast(pa.string()), np.abs(values)
    is_plain = (sizes > _PLAIN[0]) & (sizes < _PLAIN[1]) & (sizes != np.floor(sizes))
    if is_plain.all():
        return texts
    others = texts.filter(~is_plain).cast(pa.float64()).to_numpy()
    respelt = map(repr if np.isfinite(others).all() else spell, others.tolist())
    return pc.replace_with_mask(texts, pa.array(~is_plain), pa.array(list(respelt), pa.string()))


def _texts(texts: Iterable[str]) -> pa.Array:
    return pa.array(list(map(_encodable, texts)), pa.string())


def _encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()  # a file's name may not be UTF-8


def _side_by_side(parts: Iterable[str | pa.Array]) -> str:
    """Each row's parts, and then the next row's. A `str` is in every row."""
    lines = pc.binary_join_element_wise(*parts, "")
    return str(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_py())
