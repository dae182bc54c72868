"""The report's sections about predicted numbers: charts of the errors, and the largest ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from zoo.display import scores
from zoo.display.markup import Markup
from zoo.display.plots import histogram, scatter_chart, section
from zoo.display.terminal import number


def charts(title: str, points: Mapping[str, Sequence[float]]) -> Markup | None:
    """`points` has the `label`, `value`, `low` and `high` of some examples."""
    true, value, low, high = (np.array(points[key]) for key in ("label", "value", "low", "high"))
    if not len(true):
        return None
    outside, residuals = (true < low) | (true > high), true - value
    figures = [
        scatter_chart("Predicted (up) against true (across)", true, value, outside, diagonal=True),
        scatter_chart("Residual (up) against predicted (across)", value, residuals, outside),
        histogram("Residuals", residuals),
    ]
    note = (
        f"For {len(true):,} validation examples. A residual is the true value less the predicted "
        f"one. Half of the 90% intervals are narrower than {number(np.median(high - low))}."
    )
    return section(title, note, figures)


def worst(title: str, found: Sequence[Mapping[str, float]]) -> Markup | None:
    def card(one: Mapping[str, Any]) -> dict[str, Any]:
        label, value, low, high = (number(one[key]) for key in ("label", "value", "low", "high"))
        return {**one, "label": label, "predicted": value, "aside": f"{low} to {high}"}

    note = "The validation examples that it missed by most, each with its interval."
    return scores.mistakes(list(map(card, found)) or None, title, note)
