"""Puts the report together, and writes it."""

import dataclasses
import json
import os
import shlex
from collections.abc import Sequence
from typing import Any

from hooks.files import write_text
from zoo.display.markup import Markup, render
from zoo.display.terminal import number
from zoo.heads.head import Head
from zoo.reporting import study
from zoo.reporting.curves import curves, layers, returns
from zoo.reporting.records import Records, read_journals, read_records
from zoo.storage.folder import METRICS, RunFolder

Sections = Sequence[Markup | None]

_PERCENTAGES = (
    *("accuracy", "f1", "precision", "recall", "coverage"),
    *("las", "uas", "tag_accuracy", "exact_match"),
)
_NAMES = {
    "macro_f1": "macro F1", "micro_f1": "micro F1", "f1": "F1", "auc": "AUC", "rmse": "RMSE",
    "mae": "MAE", "r2": "R²", "spearman": "Spearman", "coverage": "inside their intervals",
    "las": "LAS", "uas": "UAS", "bleu": "BLEU", "chrf": "chrF",
}  # fmt: skip


def write_report(model_dir: str | os.PathLike[str], drawn: Sections = ()) -> str:
    """Writes report.html from whatever the run has recorded so far, and returns its path.

    `drawn` is what `draw_training` gave, if that has been called already.
    """
    folder = RunFolder(os.fspath(model_dir))
    return write_page(folder.root, read_records(folder), drawn)


def draw_training(folder: RunFolder) -> Sections:
    """The sections that are final once the last step is taken."""
    evaluations = folder.read_record(METRICS).get("evaluations") or []
    return _training(dataclasses.replace(read_journals(folder.root, {}), evaluations=evaluations))


def write_page(folder: str, run: Records, drawn: Sections = ()) -> str:
    path = os.path.join(folder, "report.html")
    write_text(path, _page(run, drawn or _training(run)))
    return path


def _training(run: Records) -> Sections:
    return [curves(run), layers(run)]


def _page(run: Records, training: Sections) -> str:
    hparams = {**run.config["hparams"], "seed": run.config.get("seed")}
    return render(
        "page.html",
        run=run,
        facts=_facts(run),
        tiles=_tiles(run),
        sections=[
            *study.sections(run.study),
            _folds(run),
            returns(run),
            *run.trust,
            *training,
            *run.answers,
        ],
        hparams=[(name, _plain(value)) for name, value in sorted(hparams.items())],
        command=shlex.join(run.config.get("command", [])),
    )


def _folds(run: Records) -> Markup | None:
    if not run.folds:
        return None
    rows = [
        [name, *("-" if x is None else number(x) for x in (one["mean"], one["std"], *one["folds"]))]
        for name, one in run.folds.items()
    ]
    folds = (f"fold {index + 1}" for index in range(len(run.folds["loss"]["folds"])))
    return render("folds.html", head=["", "mean", "deviation", *folds], rows=rows)


def _facts(run: Records) -> list[str]:
    facts = []
    if steps := [record["step"] for record in (*run.summaries, *run.evaluations)]:
        facts.append(f"{max(steps):,} steps")
    if taken := max((one.get("environment_steps", 0) for one in run.evaluations), default=0):
        facts.append(f"{taken:,} environment steps")
    if run.examples:
        facts.append(f"{run.examples:,} training {(run.head or Head).unit}")
    if run.parameters:
        facts.append(f"{sum(row['count'] for row in run.parameters):,} parameters")
    return facts


def _tiles(run: Records) -> list[tuple[str, str]]:
    """Each score and its name, from the one that chose the checkpoint to the loss."""
    figures = run.best or (run.evaluations[-1] if run.evaluations else {})
    scores = {name: value for name, value in figures.items() if isinstance(value, float)}
    names = sorted(scores, key=lambda name: (name != run.best_metric, name == "loss"))
    return [(_score(name, scores[name]), _name(name)) for name in names]


def _name(metric: str) -> str:
    score, _, of = metric.partition(":")
    name = _NAMES.get(score) or score.replace("_", " ")
    return f"{of}: {name}" if of else name


def _score(name: str, value: float) -> str:
    if name.partition(":")[0] in _PERCENTAGES and 0 <= value <= 1:
        return f"{value:.2%}"
    return f"{value:,.0f}" if 1000 <= value < 1e9 else f"{value:#.4g}"


def _plain(value: Any) -> str:
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
