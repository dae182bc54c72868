"""The sections about the search that found a run."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from zoo.display import terminal
from zoo.display.markup import Markup, render
from zoo.display.plots import BLUE, ORANGE, PALE_BLUE, PALETTE, Chart, Line, line_chart, trial_chart

_MOST_CURVES, _MOST_ROWS, _MOST_HPARAMS = 60, 30, 6

Trial = Mapping[str, Any]


def sections(study: Mapping[str, Any], of: str = "") -> list[Markup]:
    """`study` is what search.json holds. `of` ends each title."""
    if not study:
        return []
    metric, trials, sign = (
        study["metric"],
        study["trials"],
        1 if study["direction"] == "min" else -1,
    )
    scored = [one for one in trials if one["score"] is not None]
    best = trials[study["best"]]

    def rank(one: Trial) -> tuple[Any, ...]:
        is_unscored = one["score"] is None
        return one is not best, one["state"] != "complete", is_unscored, sign * (one["score"] or 0)

    rows = [
        {
            **one,
            "score": "" if one["score"] is None else terminal.number(one["score"]),
            "settings": terminal.pairs(one["hparams"]).replace(",", ", "),
        }
        for index, one in enumerate(sorted(trials, key=rank))
        if index < _MOST_ROWS or one["is_default"]
    ]
    charts = [_progress(metric, scored, sign), _curves(metric, scored, best)]
    effects = (_effect(name, scored) for name in study["importance"])
    page = render(
        "study.html",
        of=of,
        note=f"{terminal.trial_counts(trials)}. {terminal.CHOSEN_FOR_ITS_SCORE}",
        metric=metric,
        charts=[chart for chart in charts if chart],
        importance=study["importance"],
        effects=list(itertools.islice(filter(None, effects), _MOST_HPARAMS)),
        rows=rows,
        count=len(trials),
    )
    return [page]


def _points(scored: Sequence[Trial], places: Sequence[float]) -> list[Line]:
    def of(state: str, name: str, colour: str) -> Line:
        pairs = [
            (x, t["score"]) for x, t in zip(places, scored, strict=True) if t["state"] == state
        ]
        return Line(name, [x for x, _ in pairs], [y for _, y in pairs], colour, dots=True)

    found = (of("pruned", "pruned early", PALE_BLUE), of("complete", "complete", BLUE))
    return [line for line in found if line.steps]


def _progress(metric: str, scored: Sequence[Trial], sign: int) -> Chart:
    complete = [one for one in scored if one["state"] == "complete"]
    so_far = sign * np.minimum.accumulate([sign * one["score"] for one in complete])
    numbers = [*(one["number"] for one in complete), scored[-1]["number"]]
    best = Line("best so far", numbers, [*so_far, so_far[-1]], ORANGE)
    points = _points(scored, [one["number"] for one in scored])
    return trial_chart(f"{metric}, by trial", [*points, best])


def _curves(metric: str, scored: Sequence[Trial], best: Trial) -> Chart | None:
    def line(trial: Trial, name: str, colour: str) -> Line:
        steps, scores = ([point[axis] for point in trial["curve"]] for axis in (0, 1))
        return Line(name, [10 * tenth for tenth in steps], scores, colour, dots=True)

    others = [one for one in scored if one is not best and not one["is_default"]][-_MOST_CURVES:]
    lines = [
        *(line(one, "" if index else "others", PALE_BLUE) for index, one in enumerate(others)),
        *(line(t, f"{t['model']}'s defaults", PALETTE[-1]) for t in scored if t["is_default"]),
        line(best, "best", ORANGE),
    ]
    return line_chart(f"{metric}, by percent of each trial", lines, log=True)


def _effect(name: str, scored: Sequence[Trial]) -> Chart | None:
    """Of several models, Optuna has each hparam as `MODEL: NAME`."""
    model, _, hparam = name.rpartition(": ")
    settings = [{**one["hparams"], "model": one["model"]} for one in scored]
    having = [
        (trial, own[hparam])
        for trial, own in zip(scored, settings, strict=True)
        if hparam in own and model in ("", own["model"])
    ]
    if not having:
        return None
    trials, values = zip(*having, strict=True)
    if all(type(value) in (int, float) for value in values):
        return trial_chart(name, _points(trials, values))
    # A chart takes no text of the user's, so the choices are numbered, and named below it.
    choices = sorted(set(map(terminal.plain, values)), key=lambda text: (len(text), text))
    places = [choices.index(terminal.plain(value)) + 1 for value in values]
    chart = trial_chart(name, _points(trials, places), choices=len(choices))
    names = [(f"{number}: {text}", "") for number, text in enumerate(choices, start=1)]
    return dataclasses.replace(chart, legend=names)
