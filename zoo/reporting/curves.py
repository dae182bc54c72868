"""The sections about training: curves, and each layer's gradients."""

import math
from collections.abc import Sequence

import numpy as np

from hooks import signals
from hooks.journal import Record
from zoo.display import plots
from zoo.display.markup import Markup
from zoo.display.plots import (
    BLUE,
    ORANGE,
    PALE_BLUE,
    PALETTE,
    Chart,
    Line,
    fan_chart,
    line_chart,
    section,
)
from zoo.reporting.records import Records

_MOST_LAYERS = 12
_IN_UNITS = ("rmse", "mae", "mean_return", "return_deviation", "mean_length")


def curves(run: Records) -> Markup | None:
    def trained(key: str, name: str = "", colour: str = BLUE) -> Line:
        return line_of(run.summaries, key, name, colour)

    losses = [
        trained("loss/total", "training batch", PALE_BLUE),
        trained("loss/total_smoothed", "smoothed"),
        line_of(run.evaluations, "loss", "validation", ORANGE, dots=True),
    ]
    parts = [
        key.removeprefix("loss/").removesuffix("_smoothed")
        for key in (run.summaries[-1] if run.summaries else ())
        if key.endswith("_smoothed") and key != "loss/total_smoothed"
    ]
    norms = [
        trained("gradient_norm/before_clipping", "before clipping", ORANGE),
        trained("gradient_norm/after_clipping", "after clipping"),
    ]
    fractions = [
        trained("steps/clipped_share", "steps clipped", ORANGE),
        trained("steps/skipped_share", "steps skipped", PALETTE[4]),
        trained("speed/input_wait_share", "time waiting for input"),
    ]
    part_lines = [trained(f"loss/{p}_smoothed", p, plots.colour(i)) for i, p in enumerate(parts)]
    charts = [
        line_chart("Loss", losses, log=True),
        *_score_charts(run.evaluations),
        line_chart("Parts of the loss", part_lines, log=True) if len(parts) > 1 else None,
        line_chart("Learning rate", [trained("learning_rate")]),
        line_chart("Gradient norm", norms, log=True),
        line_chart("Examples a second", [trained("speed/examples_per_second")]),
        line_chart("Clipping, skipping and waiting", fractions, percent=True),
    ]
    return section("Curves", "By step.", charts) if any(charts) else None


def returns(run: Records) -> Markup | None:
    """Of an agent that has taken steps in its environment."""

    def by_those(records: Sequence[Record], key: str) -> list[Record]:
        return [{**one, "step": one[key]} for one in records if one.get(key)]

    trained = by_those(run.summaries, signals.ENVIRONMENT_STEPS)
    played = by_those(run.evaluations, "environment_steps")
    lines = [
        line_of(trained, signals.EPISODE_RETURN, "training, the last 20 episodes", BLUE),
        line_of(played, "mean_return", "validation, with no exploration", ORANGE, dots=True),
    ]
    charts = [
        line_chart("Return of an episode", lines),
        line_chart("Randomness of the policy", [line_of(trained, signals.RANDOMNESS, "", BLUE)]),
        line_chart("Mean Q-value", [line_of(trained, signals.Q_VALUE, "", BLUE)]),
    ]
    return section("Returns", "By step in the environment.", charts) if any(charts) else None


def _score_charts(evaluations: Sequence[Record]) -> list[Chart | None]:
    """Fractions share a chart, and any other score has its own. Whole numbers are counts."""
    figures = [(key, value) for each in evaluations for key, value in each.items() if key != "loss"]
    scores = dict.fromkeys(key for key, value in figures if isinstance(value, float))
    others = dict.fromkeys(
        key
        for key, value in figures
        if isinstance(value, float) and (not 0 <= value <= 1 or key.startswith(_IN_UNITS))
    )
    fractions = [
        line_of(evaluations, key, key, plots.colour(index), dots=True)
        for index, key in enumerate(key for key in scores if key not in others)
    ]
    return [line_chart("Validation scores", fractions)] + [
        line_chart(
            f"Validation {key if ':' in key else key.replace('_', ' ')}",
            [line_of(evaluations, key, "", ORANGE, dots=True)],
            log=key == "perplexity",
        )
        for key in others
    ]


def layers(run: Records) -> Markup | None:
    if not run.inspections:
        return None
    variables = run.inspections[-1]["variables"]
    matrices = [name for name, each in variables.items() if len(each["shape"]) > 1]
    names = _spread(matrices or list(variables), _MOST_LAYERS)
    fans = {name: fan for name in names if (fan := _magnitudes(run.inspections, name))}
    charts: list[Chart | None] = []
    if fans:
        # One scale for all, so that a layer with faint gradients stands out.
        every = np.concatenate([quantiles for _, quantiles in fans.values()])
        high = 3 * every.max()
        limits = (min(max(every[:, 0].min(), every[:, 2].min() / 1000) / 2, high / 200), high)
        charts += [fan_chart(name, *fan, limits) for name, fan in fans.items()]
    ratios = _layer_lines(run, "variables", names, "update_ratio")
    zeros = _layer_lines(run, "activations", list(run.inspections[-1]["activations"]), "zero_share")
    charts += [
        line_chart("Update size over weight size", ratios, log=True),
        line_chart("Activations that are zero", zeros, percent=True),
    ]
    note = (
        "The size of each layer's non-zero gradient values before clipping, by step: the median, "
        "the middle 50% and 90%, and the largest (dotted)."
    )
    if blank := [name for name in names if name not in fans]:
        note += f" No such value was seen for {', '.join(blank)}."
    if len(matrices) > len(names):
        note += f" These are {len(names)} of {len(matrices)} layers; TensorBoard has them all."
    return section("Layers", note, charts)


def line_of(
    records: Sequence[Record], key: str, name: str, colour: str, dots: bool = False
) -> Line:
    having = [record for record in records if key in record]
    values = [r[key] if isinstance(r[key], int | float) else math.nan for r in having]
    return Line(name, [record["step"] for record in having], values, colour, dots)


def _layer_lines(run: Records, group: str, names: list[str], key: str) -> list[Line]:
    return [
        line_of(
            [{"step": each["step"], **each[group].get(name, {})} for each in run.inspections],
            key,
            name,
            plots.colour(index),
        )
        for index, name in enumerate(_spread(names, len(PALETTE)))
    ]


def _magnitudes(inspections: list[Record], name: str) -> tuple[list[int], np.ndarray] | None:
    by_step = {
        each["step"]: magnitudes
        for each in inspections
        if (magnitudes := each["variables"].get(name, {}).get("gradient_magnitudes"))
    }
    return (list(by_step), np.array(list(by_step.values()))) if by_step else None


def _spread(names: list[str], most: int) -> list[str]:
    if len(names) <= most:
        return names
    return [names[round(place)] for place in np.linspace(0, len(names) - 1, most)]
