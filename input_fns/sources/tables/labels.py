"""The label columns: finding them, and reading their cells."""

import dataclasses
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.errors import DataError
from input_fns.sources import label_map
from input_fns.sources.names import LABEL_NAMES, counted, flag, listed, shown
from input_fns.sources.source import EDITION, LabelColumn, ReaderOptions
from input_fns.sources.tables import cells, label_sets, numbers, respelling
from input_fns.sources.tables.chunk import Chunk
from input_fns.sources.tables.label_sets import Cell

MANY_CLASSES = 20
_SAVED_ANEW = re.compile("|".join([r"\+?[0-9.]+", *cells.TRUE, *cells.FALSE]), re.IGNORECASE)
_LABEL_OPTIONS = ("label_columns", "label_column", "target_column")
_LARGEST = 1e100  # of a number to predict, so that its powers stay finite


def find(chunk: Chunk, options: ReaderOptions, kind: str | None = None) -> list[str]:
    found: list[str] = []
    for wanted in options.named_labels:
        option = next(filter(vars(options).get, _LABEL_OPTIONS))
        if (name := chunk.names.find(wanted)) is None:
            raise chunk.names.error(chunk.file, wanted, option)
        if name in found:
            raise DataError(f"--{option} names {shown(name)} twice; name each column once")
        found.append(name)
    if found := found or list(filter(None, [chunk.names.find(*LABEL_NAMES)])):
        return found
    for name, array in chunk.columns.items():
        holds_objects = cells.is_list(array.type) and pa.types.is_struct(array.type.value_type)
        if len(chunk) == 1 and holds_objects:
            cause = f"its rows are inside {shown(name)}; save that list alone, or one object a line"
            raise DataError(f"{chunk.file}: {cause}")
    if not chunk.columns:
        raise DataError(f"{chunk.file}: its rows hold no values")
    if kind == "text":
        example = flag("target_column", chunk.names.all[-1])
        raise DataError(f"{chunk.file}: say which column holds the text to write, as in {example}")
    ranks = {name: _label_rank(array) for name, array in chunk.columns.items()}
    candidates = [name for name in ranks if ranks[name]] or list(ranks)
    # Labels tend to be words, and to come last or first.
    likely = max([candidates[-1], *candidates], key=ranks.__getitem__)
    raise DataError(
        f"{chunk.file}: no column is named label, target or class; say which to predict, such as "
        f"{flag('label_column', likely)} (candidates: {listed(candidates)})"
    )


def _label_rank(array: pa.Array) -> int:
    """2 for a few words or two numbers, 1 for a few numbers, 0 for anything else."""
    strings = cells.as_strings(array)
    distinct = [] if strings is None else cells.encode(strings)[0][:101].to_pylist()
    classes = [cell for cell in distinct if not cells.is_missing(cell)]
    numeric = as_numbers(classes) is not None
    if not 2 <= len(classes) <= max(2, min(MANY_CLASSES if numeric else 99, len(array) / 2)):
        return 0
    return 1 if numeric and len(classes) > 2 else 2


def read(chunk: Chunk, name: str | None, is_verbatim: bool) -> tuple[list[Cell], np.ndarray]:
    """The different cells, with "" for a blank one, and each row's index among them."""
    if name is None:
        return [""], np.zeros(len(chunk), int)
    array = chunk.columns[name]
    is_list = cells.is_list(array.type)
    strings = cells.as_strings(pc.list_flatten(array) if is_list else array)
    if strings is None:
        raise DataError(f"{chunk.file}: column {shown(name)} holds {array.type}, not labels")
    distinct, indices = cells.encode(strings)
    texts = (distinct if is_verbatim else cells.spelt(distinct)).to_pylist()
    if not is_list:
        return texts, indices
    items = iter([texts[index] for index in indices.tolist()])
    places: dict[Cell, int] = {}
    rows = [
        places.setdefault("" if size is None else tuple(islice(items, size)), len(places))
        for size in pc.list_value_length(array).to_pylist()
    ]
    return list(places), np.array(rows, int)


def renaming(given: Mapping[str, str], is_verbatim: bool) -> dict[str, str]:
    spell = label_sets.speller(is_verbatim)
    return {spell(old): spell(new) for old, new in given.items()}


def refuse_sets(chunk: Chunk, name: str, found: Sequence[Cell], indices: np.ndarray) -> None:
    for index, cell in enumerate(found):
        if isinstance(cell, tuple) and len(cell) > 1:
            raise DataError(
                f"{chunk.where(np.argmax(indices == index))}: {shown(name)} holds {len(cell)} "
                "labels, but a row can have only one, unless training has --task=multilabel"
            )


def answers(
    chunk: Chunk,
    name: str | None,
    column: LabelColumn,
    options: ReaderOptions,
    edition: int = EDITION,
) -> np.ndarray:
    """Objects [N]: each row's label as `Rows` has it, or None where it is missing."""
    if column.kind == "text":
        written = written_texts(chunk, name)
        return np.where(written == "", np.array(None), written)
    renamed = renaming(options.label_map, column.is_verbatim)
    found, indices = read(chunk, name, column.is_verbatim)
    if column.kind == "multilabel":
        separator = options.label_separator or column.separator
        column = dataclasses.replace(column, separator=separator)
        sets = (label_sets.labels_in(cell, column, renamed) for cell in found)
        return np.fromiter(sets, object, len(found))[indices]
    refuse_sets(chunk, name or "", found, indices)
    texts = [renamed.get(text, text) for text in map("".join, found)]
    if column.kind == "regression":
        return _quantities(chunk, name or "", texts, indices)
    if edition > 1:
        texts = _respelt(texts, column)
    return np.array([_as_trained(text, column) or None for text in texts], object)[indices]


def written_texts(chunk: Chunk, name: str | None) -> np.ndarray:
    """Objects [N]. Only a blank cell is missing, since NA or null may be the text."""
    if name is None or name not in chunk.columns:
        return np.full(len(chunk), "", object)
    return cells.to_numpy(cells.tidy(chunk.strings(name)))


def _quantities(chunk: Chunk, name: str, texts: list[str], indices: np.ndarray) -> np.ndarray:
    is_typed = name in chunk.columns and numbers.is_numeric(chunk.columns[name].type)
    parsed = numbers.read(pa.array(texts, pa.string()), "." if is_typed else chunk.decimal)
    for row in np.flatnonzero(parsed.doubtful[indices])[:1]:
        raise numbers.doubt(chunk.where(row), name, texts[indices[row]])
    for row in np.flatnonzero((parsed.stray | (np.abs(parsed.values) > _LARGEST))[indices])[:1]:
        cell = texts[indices[row]]
        cause = "is not a number" if parsed.stray[indices[row]] else f"is beyond {_LARGEST:.0e}"
        raise DataError(
            f"{chunk.where(row)}: {shown(cell)} in the label column {shown(name)} {cause}; correct "
            f"it, or pass {flag('label_map', label_map.to_text({cell: ''}))} to read it as missing"
        )
    return np.where(np.isnan(parsed.values), np.array(None), parsed.values)[indices]


def _respelt(texts: list[str], column: LabelColumn) -> list[str]:
    """Only what saving a file does to codes and truths. Other labels are the user's to rename."""
    if all(text in column.counts for text in texts if text):
        return texts
    respell = respelling.respelling_of(tuple(filter(_SAVED_ANEW.fullmatch, column.counts)))
    is_new = (text not in column.counts and _SAVED_ANEW.fullmatch(text) for text in texts)
    return [respell(text) if new else text for text, new in zip(texts, is_new, strict=True)]


def _as_trained(label: str, column: LabelColumn) -> str:
    known = column.counts
    if label in known:
        return label
    if label.lower() in ("true", "false"):  # which every format spells in its own way
        return next((name for name in known if name.lower() == label.lower()), label)
    is_missing = label in column.missing_labels if known else cells.is_missing(label)
    return "" if is_missing else label


def may_be_label(cell: str, column: LabelColumn) -> bool:
    """Whether training could have had this cell in that column."""
    if column.kind == "text":
        return True
    if column.kind == "regression":
        return cells.is_missing(cell) or as_numbers([cell]) is not None
    parts = label_sets.labels_in(cell, column, {}) if column.kind == "multilabel" else [cell]
    return cells.is_missing(cell) or all(part in column.counts for part in parts)


def placeholders(labels: Collection[str]) -> list[str]:
    """Labels such as NA where all the others are numbers: there they cannot be classes."""
    missing = [label for label in labels if cells.is_missing(label)]
    others = [label for label in labels if not cells.is_missing(label)]
    return missing if len(others) > 1 and as_numbers(others) is not None else []


def as_numbers(labels: Collection[str]) -> np.ndarray | None:
    values = numbers.parse(pa.array(list(labels), pa.string()), ".").values
    return None if np.isnan(values).any() else values


def left_out(count: int, where: str, column: str | None = None) -> str:
    """`column` is named if the row has other labels."""
    others = f", like {counted(count - 1, 'later row')}" if count > 1 else ""
    if column is None:
        return f"{where}: has no label, so it is left out{others}"
    return f"{where}: has no {shown(column)}, so it is left out for that target{others}"
