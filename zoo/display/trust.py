"""The report's sections about how far to trust a model: baselines, curves and columns."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from zoo.display.markup import Markup, render
from zoo.display.plots import PALETTE, Chart, Line, curve_chart, effect_chart, section
from zoo.display.terminal import BASELINES, number

_MOST_COLUMNS = 15


def sections(found: Mapping[str, Any], title: Callable[[str], str]) -> list[Markup | None]:
    """`found` is one target's part of assessment.json."""
    return [
        _baselines(title("Baselines"), found["baselines"]) if found["baselines"] else None,
        _curves(title("Probabilities"), found["curves"]) if found["curves"] else None,
        _columns(title("Columns"), found) if "importance" in found else None,
    ]


def _baselines(title: str, scores: Mapping[str, Mapping[str, float]]) -> Markup:
    rows = [(BASELINES[name], *map(number, one.values())) for name, one in scores.items()]
    return render(
        "baselines.html",
        title=title,
        has_constant="constant" in scores,
        head=["", *scores["model"]],
        rows=rows,
    )


def _curves(title: str, curves: Mapping[str, Any]) -> Markup:
    reliability, ranking = curves["reliability"], curves["ranking"]
    charts = [
        curve_chart(
            "Reliability: frequency (up), by probability",
            reliability["probability"],
            reliability["frequency"],
            sizes=reliability["share"],
        )
    ]
    if "label" in curves:
        about = f"For the label “{curves['label'][:60]}”"
    elif curves.get("is_pooled"):
        about = "For all labels together"
    else:
        about = "Reliability is for the likeliest class, and the others for all classes together"
    note = (
        f"{about}, on the validation data. A larger dot holds more examples. Probabilities are off "
        f"by {reliability['error']:.1%} on average"
    )
    if ranking:
        recall, precision = [0, *ranking["recall"]], ranking["precision"]
        false = [0, *ranking["false_positive_rate"]]
        charts += [
            curve_chart("ROC: recall (up), by false positive rate", false, recall),
            curve_chart(
                "Precision (up), by recall", recall, precision[:1] + precision, precision[-1]
            ),
        ]
        note += f", and the average precision is {ranking['average_precision']:.3f}"
    return section(title, f"{note}.", charts)


def _columns(title: str, found: Mapping[str, Any]) -> Markup:
    effects, importance = found["effects"], list(found["importance"].items())
    values = [value for effect in effects for line in effect["lines"].values() for value in line]
    limits = min(values, default=0), max(values, default=0)
    labels = list(dict.fromkeys(label for effect in effects for label in effect["lines"]))

    def name(label: str) -> str:
        return f"probability of {label}" if label and len(labels) == 1 else label

    def shown(effect: Mapping[str, Any]) -> Chart | dict[str, Any]:
        lines = effect["lines"]
        if isinstance(effect["values"][0], str):
            cells = np.transpose(list(lines.values()))
            shares = (cells - limits[0]) / (limits[1] - limits[0] or 1)
            rows = [
                (
                    value or "(missing)",
                    [(f"{x:.1%}" if labels[0] else number(x), s) for x, s in both],
                )
                for value, both in zip(effect["values"], map(zip, cells, shares), strict=True)
            ]
            head = ["", *(name(label[:18]) or "mean" for label in lines)]
            return {"title": effect["column"], "head": head, "rows": rows}
        drawn = [
            Line(
                name(label[:40]),
                effect["values"],
                means,
                PALETTE[labels.index(label) % len(PALETTE)],
            )
            for label, means in lines.items()
        ]
        return effect_chart(effect["column"], drawn, limits, percent=bool(labels[0]))

    return render(
        "columns.html",
        title=title,
        importance=importance[:_MOST_COLUMNS],
        rest=[share for _, share in importance[_MOST_COLUMNS:]],
        effects=list(map(shown, effects)),
    )
