"""Infers the task from the cells of a label column. docs/targets.md states the rules."""

import dataclasses
import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from input_fns.sources.names import counted, normalise, shown
from input_fns.sources.tables import cells, label_sets, numbers
from input_fns.sources.tables.label_sets import Cell
from input_fns.sources.tables.labels import MANY_CLASSES, is_continuous

_NAMES_IDS = re.compile(r"(.*_)?(id|ids|class|code|zip|zipcode|postcode|category|cluster|type)")
_NUMBERS_AMONG_SLIPS = 0.9  # of the different cells
_DENSE_QUANTITY = 100  # different whole numbers


@dataclasses.dataclass(frozen=True)
class Inference:
    kind: str
    reason: str  # what the column holds
    rival: str | None = None  # a task that it might be for instead


def infer(
    name: str, counts: Mapping[Cell, int], decimal: str | None, given_separator: str | None
) -> Inference:
    """`counts` has the rows of each different cell."""
    lists = [label_sets.items_of(cell) for cell in counts if not _is_missing(cell)]
    is_typed = any(isinstance(cell, tuple) for cell in counts)
    if (is_typed or None not in lists) and any(len(items or ()) > 1 for items in lists):
        return Inference("multilabel", "lists of labels")
    if is_typed:
        return Inference("classes", "lists of one label", "multilabel" if () in counts else None)
    if given_separator and any(given_separator in cell for cell in counts):
        return Inference("multilabel", f"labels joined by {shown(given_separator)}")

    texts = [str(cell) for cell in counts if not _is_missing(cell)]
    values = numbers.parse(pa.array(texts, pa.string()), decimal or ".").values
    is_number = ~np.isnan(values)
    separator = label_sets.likely_separator(texts)
    if separator and not (is_number.all() and _has_decimals(texts)):
        return Inference("classes", f"labels joined by {shown(separator)}", "multilabel")
    if len(texts) <= 2 or is_number.mean() < _NUMBERS_AMONG_SLIPS:
        return Inference("classes", counted(len(texts), "different value"))
    if any(re.fullmatch(r"0\d+", text) for text in texts):
        return Inference("classes", "codes with leading zeros")
    rows = np.array([counts[text] for text in texts])[is_number]
    order = np.argsort(values[is_number])
    return _from_numbers(name, values[is_number][order], rows[order])


def _is_missing(cell: Cell) -> bool:
    return isinstance(cell, str) and cells.is_missing(cell)


def _has_decimals(texts: list[str]) -> bool:
    """`3,5` is a number, unless such cells join ids that also stand alone."""
    pairs = [text.split(",") for text in texts if "," in text]
    return sum(set(pair) <= set(texts) for pair in pairs) < 0.8 * len(pairs) or not pairs


def _from_numbers(name: str, values: np.ndarray, rows: np.ndarray) -> Inference:
    """`values` are distinct and sorted, and `rows` counts each."""
    distinct = len(values)
    quantity = Inference("regression", f"a quantity from {values[0]:.6g} to {values[-1]:.6g}")
    either = Inference("classes", f"{distinct:,} different numbers", "regression")
    hardly_repeats = distinct > 5 and (rows == 1).sum() > rows.sum() / 2
    if (values != np.floor(values)).any():
        return quantity if distinct > MANY_CLASSES or hardly_repeats else either
    if _NAMES_IDS.fullmatch(normalise(name)):
        return Inference("classes", "class ids")
    if hardly_repeats or is_continuous(values, rows):
        return quantity

    filled = distinct / (np.ptp(values) + 1)
    if filled == 1 and abs(values[0]) <= 1:
        # Ids count from 0 and are about equally common. Ratings count from 1, and counts tail off.
        is_even = rows.max() <= 4 * rows.min() or distinct == 3
        is_few = distinct <= MANY_CLASSES or normalise(name) == "label"
        return Inference("classes", "class ids") if values[0] < 1 and is_even and is_few else either
    if distinct <= MANY_CLASSES:
        return either
    end = distinct // 10
    tails_off = min(rows[:end].mean(), rows[-end:].mean()) < rows.mean() / 4
    is_smooth = rows.std() > 0 and _follow_each_other(np.log(rows))
    is_dense = distinct > _DENSE_QUANTITY and filled > 0.5
    return quantity if values[0] < -1 or (tails_off and is_smooth) or is_dense else either


def _follow_each_other(series: np.ndarray) -> bool:
    """Whether neighbours are alike, as the bars of a quantity's histogram are."""
    centred = series - series.mean()
    return bool(centred[1:] @ centred[:-1] > 0.3 * centred @ centred)
