"""The page of `zoo compare`."""

from collections.abc import Mapping, Sequence
from typing import Any

from hooks.files import write_text
from zoo.display import comparison
from zoo.display.markup import Markup, render
from zoo.display.plots import colour, line_chart, section
from zoo.reporting import study
from zoo.reporting.curves import line_of
from zoo.reporting.records import Records


def write_page(path: str, found: Mapping[str, Any], records: Sequence[Records]) -> None:
    """`found` is what `zoo compare --json` prints."""
    runs = list(zip((run["run"] for run in found["runs"]), records, strict=True))
    studies = [one for name, run in runs for one in study.sections(run.study, f" of {name}")]
    page = render(
        "comparison.html",
        names=[name for name, _ in runs],
        colours=list(map(colour, range(len(runs)))),
        note=comparison.scored_on(found["data"]),
        groups=comparison.rows(found["runs"]),
        verdicts=[(one["is_real"], comparison.sentence(one)) for one in found["margins"]],
        sections=[_curves(runs), *studies],
    )
    write_text(path, page)


def _curves(runs: Sequence[tuple[str, Records]]) -> Markup:
    def overlaid(title: str, key: str, is_training: bool = False) -> Any:
        lines = [
            line_of(
                run.summaries if is_training else run.evaluations,
                key,
                name,
                colour(index),
                not is_training,
            )
            for index, (name, run) in enumerate(runs)
        ]
        return line_chart(title, lines, log=key.startswith(("loss", "perplexity")))

    usual = (next(iter(run.head.directions())) for _, run in runs if run.head)
    metrics = dict.fromkeys([*(run.best_metric or "loss" for _, run in runs), *usual, "loss"])
    charts = [
        *(overlaid(f"Validation {metric}", metric) for metric in metrics),
        overlaid("Training loss", "loss/total_smoothed", is_training=True),
        overlaid("Learning rate", "learning_rate", is_training=True),
    ]
    return section("Curves", "By step.", charts)
