"""Refuses labels that cannot be classes, and warns of those that may not be meant as classes."""

import collections
from collections.abc import Callable, Mapping

import numpy as np

from input_fns.errors import DataError
from input_fns.sources.names import counted, flag, listed, shown, type_flag
from input_fns.sources.tables import cells, codes, label_sets, limits
from input_fns.sources.tables.labels import MANY_CLASSES, as_numbers


def check_count(source: str, name: str, counts: Mapping[str, int]) -> None:
    if len(counts) > limits.CLASSES:
        numeric = as_numbers([label for label in counts if not cells.is_missing(label)])
        looks = "" if numeric is None else " and looks continuous"
        raise DataError(
            f"{source}: the label column {shown(name)} has more than {limits.CLASSES:,} different "
            f"values, which is the limit{looks}; group them into classes, or check --label_column "
            "and --task"
        )


def is_continuous(values: np.ndarray, rows: np.ndarray) -> bool:
    """Whether these different numbers, with so many rows each, are no use as classes."""
    classes, alone = len(values), (rows == 1).sum()
    many, mostly_alone = classes > MANY_CLASSES, alone > rows.sum() / 2
    if (values != np.floor(values)).any():
        return bool(many or (classes > 5 and mostly_alone))
    gaps = values.max() > values.min() + 1.5 * classes
    return bool(many and (mostly_alone or (gaps and alone > classes / 10)))


def check(
    source: str,
    name: str,
    counts: Mapping[str, int],
    flag_for: Callable[[str], str],
    *,
    declared: bool,
) -> list[str]:
    """Refuses what cannot be classes, unless `declared` so, and returns warnings.

    `flag_for` gives the flag that asks for a task.
    """
    column = f"{source}: the label column {shown(name)}"
    if not counts:
        raise DataError(f"{column} is blank in every row")
    if len(counts) == 1:
        raise DataError(f"{column} has only one class, {listed(counts)}; at least two are needed")
    rows, values = np.array(list(counts.values())), as_numbers(counts)
    if values is None:
        unfit = len(rows) > MANY_CLASSES and (rows == 1).sum() > 0.9 * rows.sum()
    else:
        unfit = is_continuous(values, rows)
    if unfit and not declared:
        looks = "like an id or a text" if values is None else "continuous"
        joined = label_sets.likely_separator(counts)
        other = "multilabel" if joined or values is None else "regression"
        raise DataError(
            f"{column} looks {looks}, with {len(rows):,} different values in {rows.sum():,} rows "
            f"({listed(list(counts)[:3])}); check --label_column, or pass {flag_for(other)}, or "
            f"{type_flag(name, 'category')} if they are classes"
        )
    marker = None if values is None else _lone_negative(list(counts), values)
    return spelling_warnings(counts) + [
        f"the label {shown(label)} ({counted(counts[label], 'row')}) is a class of its own; "
        f"if it means no label, {flag('label_map', label + '=')} leaves those rows out"
        for label in counts
        if label.lower() in cells.MISSING_CATEGORY or label == marker
    ]


def _lone_negative(labels: list[str], values: np.ndarray) -> str | None:
    """Such as the -1 beside 0, 1 and 2 that often means no label. Beside 0 and 1 it is a class."""
    is_lone = (values < 0).sum() == 1 and len(values) > 2 and values.max() != -values.min()
    return labels[values.argmin()] if is_lone and (values == np.floor(values)).all() else None


def spelling_warnings(counts: Mapping[str, int]) -> list[str]:
    by_case = collections.defaultdict(list)
    for label in counts:
        by_case[label.casefold()].append(label)
    alike = {
        "differ only in case, and": [group for group in by_case.values() if group[1:]],
        "are the same number, but": codes.equal_numbers(counts),
    }
    warnings = []
    for how, groups in alike.items():
        if twins := [sorted(group, key=lambda label: -counts[label]) for group in groups[:10]]:
            merges = ",".join(f"{old}={group[0]}" for group in twins for old in group[1:])
            warnings.append(
                f"labels {listed(twins[0])} {how} are separate classes; "
                f"to merge them, pass {flag('label_map', merges)}"
            )
    return warnings
