"""The label column: finding it, reading it, and judging whether it holds classes."""

import collections
from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.errors import DataError
from input_fns.sources.names import LABEL_NAMES, counted, flag, listed, shown, type_flag
from input_fns.sources.source import ReaderOptions
from input_fns.sources.tables import cells, limits, numbers
from input_fns.sources.tables.chunk import Chunk

_MANY_CLASSES = 20


def find(chunk: Chunk, options: ReaderOptions) -> str:
    wanted = options.label_column
    found = chunk.names.find(*([wanted] if wanted else LABEL_NAMES))
    if found is not None:
        return found
    if wanted:
        raise chunk.names.error(chunk.file, wanted, "label_column")
    for name, array in chunk.columns.items():
        holds_objects = cells.is_list(array.type) and pa.types.is_struct(array.type.value_type)
        if len(chunk) == 1 and holds_objects:
            cause = f"its rows are inside {shown(name)}; save that list alone, or one object a line"
            raise DataError(f"{chunk.file}: {cause}")
    if not chunk.columns:
        raise DataError(f"{chunk.file}: its rows hold no values")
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
    numeric = _as_numbers(classes) is not None
    if not 2 <= len(classes) <= max(2, min(_MANY_CLASSES if numeric else 99, len(array) / 2)):
        return 0
    return 1 if numeric and len(classes) > 2 else 2


def read(
    chunk: Chunk, name: str | None, label_map: Mapping[str, str]
) -> tuple[list[str], np.ndarray]:
    """The labels that occur, with "" for none, and each row's index among them."""
    if name is None:
        return [""], np.zeros(len(chunk), int)
    array = chunk.columns[name]
    if cells.is_list(array.type):
        lengths = cells.to_numpy(pc.list_value_length(array).fill_null(0))
        for row in np.flatnonzero(lengths > 1)[:1]:
            cause = f"{shown(name)} holds {lengths[row]} labels, but a row can have only one"
            raise DataError(f"{chunk.where(row)}: {cause}")
        array = pc.list_flatten(array).take(pa.array(np.cumsum(lengths) - 1, mask=lengths == 0))
    strings = cells.as_strings(array)
    if strings is None:
        raise DataError(f"{chunk.file}: column {shown(name)} holds {array.type}, not labels")
    distinct, indices = cells.encode(strings)
    renamed = {cells.canonical(old): cells.canonical(new) for old, new in label_map.items()}
    return [renamed.get(label, label) for label in cells.spelt(distinct).to_pylist()], indices


def placeholders(labels: Collection[str]) -> list[str]:
    """Labels such as NA where all the others are numbers: there they cannot be classes."""
    missing = [label for label in labels if cells.is_missing(label)]
    others = [label for label in labels if not cells.is_missing(label)]
    return missing if len(others) > 1 and _as_numbers(others) is not None else []


def _as_numbers(labels: Collection[str]) -> np.ndarray | None:
    values = numbers.parse(pa.array(list(labels), pa.string()), ".").values
    return None if np.isnan(values).any() else values


def left_out(count: int, where: str) -> str:
    others = f", like {counted(count - 1, 'later row')}" if count > 1 else ""
    return f"{where}: has no label, so it is left out{others}"


def check_count(source: str, name: str, counts: Mapping[str, int]) -> None:
    if len(counts) > limits.CLASSES:
        numeric = _as_numbers([label for label in counts if not cells.is_missing(label)])
        looks = "" if numeric is None else " and looks continuous"
        raise DataError(
            f"{source}: the label column {shown(name)} has more than {limits.CLASSES:,} different "
            f"values, which is the limit{looks}; group them into classes, or check --label_column"
        )


def check(source: str, name: str, counts: Mapping[str, int], *, declared: bool) -> list[str]:
    """Refuses what cannot be classes, unless `declared` a category, and returns warnings."""
    column = f"{source}: the label column {shown(name)}"
    if not counts:
        raise DataError(f"{column} is blank in every row")
    if len(counts) == 1:
        raise DataError(f"{column} has only one class, {listed(counts)}; at least two are needed")
    rows, classes = sum(counts.values()), len(counts)
    values = _as_numbers(counts)
    alone = sum(count == 1 for count in counts.values())
    many = classes > _MANY_CLASSES
    if values is None:
        unfit = many and alone > 0.9 * rows
    elif (values != np.floor(values)).any():
        unfit = many or (classes > 5 and alone > rows / 2)
    else:
        gaps = np.ptp(values) > 1.5 * classes
        unfit = many and (alone > rows / 2 or (gaps and alone > classes / 10))
    if unfit and not declared:
        looks = "an id or a text" if values is None else "continuous"
        raise DataError(
            f"{column} looks {'like ' * (values is None)}{looks}, with {classes:,} different "
            f"values in {rows:,} rows ({listed(list(counts)[:3])}), and this model predicts "
            f"classes; check --label_column, or pass {type_flag(name, 'category')} if they are"
        )
    warnings = []
    by_case = collections.defaultdict(list)
    for label in counts:
        by_case[label.casefold()].append(label)
    twins = [sorted(group, key=lambda x: -counts[x]) for group in by_case.values() if group[1:]]
    if twins:
        merges = ",".join(f"{old}={group[0]}" for group in twins[:10] for old in group[1:])
        warnings.append(
            f"labels {listed(twins[0])} differ only in case, and are separate classes; "
            f"to merge them, pass {flag('label_map', merges)}"
        )
    warnings += [
        f"the label {shown(label)} ({counted(counts[label], 'row')}) is a class of its own; "
        f"if it means no label, {flag('label_map', label + '=')} leaves those rows out"
        for label in counts
        if label.lower() in cells.MISSING_CATEGORY
    ]
    return warnings
