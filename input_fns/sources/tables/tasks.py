"""Infers the task from the cells of a label column. docs/targets.md states the rules."""

import dataclasses
import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from input_fns.sources.names import counted, normalise, shown
from input_fns.sources.tables import cells, codes, label_sets, numbers
from input_fns.sources.tables.label_checks import is_continuous
from input_fns.sources.tables.label_sets import Cell
from input_fns.sources.tables.labels import MANY_CLASSES, as_numbers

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
    if lists[1:] and not is_typed and all(map(_is_range, lists)):
        return Inference("classes", "pairs of numbers", "multilabel")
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
    if why := codes.evidence(name, texts, len(rows) / rows.sum()):
        return Inference("classes", f"codes ({why})", "regression")
    order = np.argsort(values[is_number])
    return _from_numbers(name, values[is_number][order], rows[order])


def _is_missing(cell: Cell) -> bool:
    return isinstance(cell, str) and cells.is_missing(cell)


def _is_range(items: tuple[str, ...] | None) -> bool:
    """Such as the bin `[10, 20]`, which is one class."""
    ends = as_numbers(items or ())
    return ends is not None and len(ends) == 2 and ends[0] < ends[1]


def _has_decimals(texts: list[str]) -> bool:
    """`3,5` is a number, unless what follows the commas also begins cells, as ids would."""
    firsts = {text.partition(",")[0] for text in texts}
    seconds = [text.partition(",")[2] for text in texts if "," in text]
    return sum(second in firsts for second in seconds) < 0.7 * len(seconds) or not seconds


def _from_numbers(name: str, values: np.ndarray, rows: np.ndarray) -> Inference:
    """`values` are distinct and sorted, and `rows` counts each."""
    distinct, name = len(values), normalise(name)
    quantity = Inference("regression", f"a quantity from {values[0]:.6g} to {values[-1]:.6g}")
    either = Inference("classes", f"{distinct:,} different numbers", "regression")
    ids = Inference("classes", "class ids")
    is_whole = (values == np.floor(values)).all()
    if _NAMES_IDS.fullmatch(name):
        return ids if is_whole else either
    if is_continuous(values, rows) or (distinct > 5 and (rows == 1).sum() > rows.sum() / 2):
        return quantity

    # Ids count from 0 and are about equally common. Ratings count from 1, and counts tail off.
    filled = distinct / (np.ptp(values) + 1)
    enumerates = is_whole and abs(values[0]) <= 1 and filled > 0.8
    is_even = rows.max() <= 4 * rows.min() or distinct == 3
    is_few = distinct <= MANY_CLASSES
    if enumerates and filled == 1 and values[0] < 1 and is_even and (is_few or name == "label"):
        return ids
    # Chance gives neither equal counts nor ones that only ever fall.
    is_arranged = rows.std() < 0.1 * rows.mean() or (np.diff(rows) <= 0).all()
    if is_few or is_arranged or (enumerates and name == "label"):
        return either
    end = distinct // 10
    tails_off = min(rows[:end].mean(), rows[-end:].mean()) < rows.mean() / 4
    is_dense = distinct > _DENSE_QUANTITY and filled > 0.5 and not enumerates
    is_histogram = tails_off and _follow_each_other(np.log(rows))
    return quantity if values[0] < -1 or is_histogram or is_dense else either


def _follow_each_other(series: np.ndarray) -> bool:
    """Whether neighbours are alike, as the bars of a quantity's histogram are."""
    centred = series - series.mean()
    return bool(centred[1:] @ centred[:-1] > 0.3 * centred @ centred)
