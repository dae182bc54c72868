"""Schemas and metrics as tables for a terminal."""

import collections
import json
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from input_fns.sources.source import Layout

BASELINES = {
    "model": "this model",
    "constant": "constant answer",
    "linear": "linear model",
    "random": "random actions",
}
CHOSEN_FOR_ITS_SCORE = (
    "The best trial was chosen for its validation score, so that score flatters it. For a fair "
    "one, run zoo evaluate on data that the search has not seen."
)

_MOST_ROWS = 100
_MOST_CLASSES_IN_MATRIX = 20
_WIDEST_CELL = 40


def schema_table(layout: Layout) -> str:
    rows: list[Sequence[Any]] = [("column", "kind", "missing", "distinct")]
    for column in layout.inputs[:_MOST_ROWS]:
        kind = f"{column.kind} {'x'.join(map(str, column.shape))}".strip()
        rows.append((column.name, kind, column.missing, column.distinct or "-"))
    if len(layout.inputs) > _MOST_ROWS:
        rows.append((f"({len(layout.inputs) - _MOST_ROWS:,} more)", "", "", ""))
    tagging = None if layout.targets else layout.tagging
    for label in layout.label_columns() if layout.label_column else ():
        kind = f"{tagging.scheme} tags" if tagging else "label"
        rows.append((label.name, kind, label.missing, len(label.counts) or "-"))
    return _aligned(rows, text_columns=2)


def figures_table(metrics: Mapping[str, Any]) -> str:
    return _aligned([item for item in metrics.items() if not isinstance(item[1], dict)])


def baselines_table(scores: Mapping[str, Mapping[str, float]]) -> str:
    rows = [(BASELINES[name], *one.values()) for name, one in scores.items()]
    return _aligned([("", *scores["model"]), *rows])


def folds_table(folds: Mapping[str, Any]) -> str:
    rows = [(name, one["mean"], one["std"]) for name, one in folds.items()]
    return _aligned([("", "mean", "deviation"), *rows])


def side_by_side(names: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """An empty row stays blank. A long name loses its start, which runs tend to share."""
    heads = [
        name if len(name) <= _WIDEST_CELL else f"...{name[3 - _WIDEST_CELL :]}" for name in names
    ]
    table = _aligned([["", *heads], *(row or [""] * (len(names) + 1) for row in rows)])
    return "\n".join(line.rstrip() for line in table.splitlines())


def study_summary(study: Mapping[str, Any]) -> str:
    """`study` is what search.json holds."""
    trials = study["trials"]
    best = trials[study["best"]]
    shown = [one for one in trials if one["is_default"] or one is best]
    rows = [
        (
            f"trial {one['number']}",
            one["model"] + "'s defaults" * one["is_default"] + ", the best" * (one is best),
            one["state"] if one["score"] is None else one["score"],
        )
        for one in shown
    ]
    return (
        f"{trial_counts(trials)}:\n{_aligned([('', '', study['metric']), *rows], text_columns=2)}\n"
        f"  {printable(pairs(best['hparams']))}\n{CHOSEN_FOR_ITS_SCORE}"
    )


def trial_counts(trials: Sequence[Mapping[str, Any]]) -> str:
    states = collections.Counter(one["state"] for one in trials)
    counts = ", ".join(f"{count:,} {state}" for state, count in states.items())
    return f"{len(trials):,} trial{'s' * (len(trials) > 1)} ({counts})"


def pairs(hparams: Mapping[str, Any]) -> str:
    """As `--hparams` takes them."""
    return ",".join(f"{name}={plain(value)}" for name, value in hparams.items())


def plain(value: Any) -> str:
    is_text = isinstance(value, str) and value
    return value if is_text else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def importance_table(found: Mapping[str, Any]) -> str:
    """`found` is what `zoo explain --json` prints."""
    shares = {"importance": found["importance"], **found.get("targets", {})}
    rows = [
        (name, *(f"{one[name]:.1%}" for one in shares.values())) for name in found["importance"]
    ]
    return _aligned([("column", *shares), *rows])


def per_class_tables(metrics: Mapping[str, Any], kind: str) -> str:
    """`kind` is what one class is called."""
    if not metrics.get("per_class"):
        return figures_table(metrics)
    scores = ["precision", "recall", "f1", "support"]
    scores += ["threshold"] * any("threshold" in one for one in metrics["per_class"].values())
    per_class = [
        (label, *(one.get(s, "") for s in scores)) for label, one in metrics["per_class"].items()
    ]
    tables = [figures_table(metrics), _aligned([(kind, *scores), *per_class])]
    matrix = metrics.get("confusion_matrix")
    if matrix and len(matrix["labels"]) <= _MOST_CLASSES_IN_MATRIX:
        rows = [(name, *row) for name, row in zip(matrix["labels"], matrix["counts"], strict=True)]
        tables.append(_aligned([("true \\ predicted", *matrix["labels"]), *rows]))
    elif matrix:
        tables.append("The confusion matrix is too wide to show; --json has it.")
    return "\n\n".join(tables)


def number(value: float) -> str:
    """Five digits or more, at any scale."""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:,.5g}"


def _aligned(rows: Sequence[Sequence[Any]], text_columns: int = 1) -> str:
    from tabulate import tabulate

    cells = [[_cell(value) for value in row] for row in rows]
    sides = ["left"] * text_columns + ["right"] * (len(rows[0]) - text_columns)
    text = tabulate(
        cells, (), "plain", colalign=sides, disable_numparse=True, preserve_whitespace=True
    )
    return textwrap.indent(text, "  ")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.4f}" if not value or 1e-3 <= abs(value) < 1e3 else number(value)
    if isinstance(value, int):
        return f"{value:,}"
    text = printable(str(value))
    return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 3] + "..."


def printable(text: str) -> str:
    """Spells out control characters, so that a user's text cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
