"""Runs side by side, as the cells of a table and in sentences."""

from collections.abc import Mapping, Sequence
from typing import Any

from zoo.display.terminal import number, plain


def rows(runs: Sequence[Mapping[str, Any]]) -> list[tuple[str, list[list[str]]]]:
    """Groups of rows, under their titles. A row has a name, and a cell for each run."""

    def row(name: str, values: Sequence[Any], spelt: Any) -> list[str]:
        return [name, *("-" if value is None else spelt(value) for value in values)]

    def fact(name: str, key: str, spelt: Any = "{:,}".format) -> list[str]:
        return row(name, [run[key] for run in runs], spelt)

    def names(group: str) -> list[str]:
        return list(dict.fromkeys(name for run in runs for name in run[group]))

    hparams = [
        [name, *(plain(run["hparams"][name]) if name in run["hparams"] else "-" for run in runs)]
        for name in names("hparams")
    ]
    scores = [row(n, [run["scores"].get(n) for run in runs], number) for n in names("scores")]
    costs = [
        fact("steps", "steps"),
        fact("time in steps", "training_seconds", "{:,.1f} s".format),
        fact("parameters", "parameters"),
        fact("export", "export_bytes", lambda size: f"{size / 1e6:,.2f} MB"),
    ]
    return [
        ("Settings", [fact("model", "model", str), fact("data", "data", str), *hparams]),
        ("Scores", [fact("examples", "examples"), *scores]),
        ("Time and size", costs),
    ]


def scored_on(data: str | None) -> str:
    return f"Scores are on {data}." if data else "Scores are on each run's validation data."


def sentence(verdict: Mapping[str, Any]) -> str:
    margin, low, high = (number(float(f"{verdict[k]:.3g}")) for k in ("margin", "low", "high"))
    end = "The margin is real." if verdict["is_real"] else "The margin may be luck."
    return (
        f"{verdict['leader']} leads {verdict['other']} in {verdict['metric']} by {margin} "
        f"({100 * verdict['confidence']:.3g}% interval: {low} to {high}). {end}"
    )
