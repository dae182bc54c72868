"""The table of a model's parameters."""

import math
import os
from typing import Any

import tensorflow as tf

from hooks import journal, signals
from hooks.progress import write_line
from hooks.training_graph import TrainingGraph, name_of
from hooks.training_monitor import Callback

_MOST_ROWS_PRINTED = 40


class ParameterTable(Callback):
    """Writes parameters.jsonl if it has a folder, and prints the table of a new run."""

    def __init__(self, model_dir: str | None) -> None:
        self._model_dir = model_dir

    def on_graph(self, graph: TrainingGraph) -> None:
        fixed = tf.compat.v1.get_collection(signals.FIXED_WEIGHTS)
        frozen = {variable.name: variable for variable in [*graph.frozen, *fixed]}
        order = {v.name: index for index, v in enumerate(tf.compat.v1.global_variables())}
        variables = sorted([*graph.trained, *frozen.values()], key=lambda v: order.get(v.name, 0))
        self._rows = [
            {
                "name": name_of(variable),
                "shape": variable.shape.as_list(),
                "count": math.prod(variable.shape.as_list()),
                "frozen": variable.name in frozen,
            }
            for variable in variables
        ]

    def on_start(self, step: int) -> None:
        if self._model_dir is not None:
            journal.write(self._model_dir, journal.PARAMETERS, self._rows)
        if step == 0:
            write_line(_table(self._rows))


class ParameterTableHook(tf.compat.v1.train.SessionRunHook):
    """Prints each variable's name, shape, count and whether it is frozen, as a new run starts."""

    def __init__(self, model_dir: str | os.PathLike[str] | None = None) -> None:
        self._table = ParameterTable(None if model_dir is None else os.fspath(model_dir))

    def begin(self) -> None:
        self._table.on_graph(graph := TrainingGraph())
        self._global_step = graph.global_step

    def after_create_session(self, session: tf.compat.v1.Session, coord: Any) -> None:
        self._table.on_start(int(session.run(self._global_step)))


def _table(rows: list[journal.Record]) -> str:
    from tabulate import tabulate

    cells = [("variable", "shape", "count", "")]
    for row in rows[:_MOST_ROWS_PRINTED]:
        shape = " x ".join(map(str, row["shape"])) or "scalar"
        cells.append((row["name"], shape, f"{row['count']:,}", "frozen" * row["frozen"]))
    if rest := rows[_MOST_ROWS_PRINTED:]:
        cells.append((f"{len(rest)} more", "", f"{sum(row['count'] for row in rest):,}", ""))
    frozen = sum(row["count"] for row in rows if row["frozen"])
    total = sum(row["count"] for row in rows)
    cells.append(("total", "", f"{total:,}", f"{frozen:,} frozen" if frozen else "none frozen"))
    sides = ("left", "left", "right", "left")
    return tabulate(cells, tablefmt="plain", colalign=sides, disable_numparse=True)
