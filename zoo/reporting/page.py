"""Puts the report together, and writes it."""

import importlib.resources
import json
import os
import shlex
from typing import Any

from hooks.files import write_text
from zoo.display.markup import Markup, section, shortened, table, tag
from zoo.heads.head import Head
from zoo.reporting.curves import curves, layers
from zoo.reporting.records import Records, read_records
from zoo.storage.folder import RunFolder

# The page has no script and fetches nothing; this has the browser hold it to that.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_PERCENTAGES = ("accuracy", "f1", "precision", "recall", "coverage")
_NAMES = {
    "macro_f1": "macro F1", "micro_f1": "micro F1", "f1": "F1", "auc": "AUC", "rmse": "RMSE",
    "mae": "MAE", "r2": "R²", "spearman": "Spearman", "coverage": "inside their intervals",
}  # fmt: skip


def write_report(model_dir: str | os.PathLike[str]) -> str:
    """Writes report.html from whatever the run has recorded so far, and returns its path."""
    folder = RunFolder(os.fspath(model_dir))
    path = folder.path("report.html")
    write_text(path, _page(read_records(folder)))
    return path


def _page(run: Records) -> str:
    title = f"{run.config['model']} on {run.config['data']['name']}"
    css = importlib.resources.files(__package__).joinpath("page.css").read_text("utf-8")
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", title),
        tag("style", Markup(css)),
    )
    parts = [_findings(run), curves(run), layers(run), *run.answers, _settings(run)]
    body = tag("body", _header(run, title), parts, _reproduce(run))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _header(run: Records, title: str) -> Markup:
    facts = []
    if steps := [record["step"] for record in (*run.summaries, *run.evaluations)]:
        facts.append(f"{max(steps):,} steps")
    if run.examples:
        facts.append(f"{run.examples:,} training {(run.head or Head).unit}")
    if run.parameters:
        facts.append(f"{sum(row['count'] for row in run.parameters):,} parameters")
    heading = [tag("h1", shortened(title, 120)), tag("p", " · ".join(facts), class_="note")]
    if not run.best:
        return tag("header", heading, tag("p", "This run has not been evaluated yet."))
    names = [name for name, value in run.best.items() if isinstance(value, float)]
    names.sort(key=lambda name: (name != run.best_metric, name == "loss"))
    tiles = [
        tag("div", tag("b", _score(name, run.best[name])), _name(name), class_="card")
        for name in names
    ]
    unit = "tokens" if isinstance(run.best.get("tokens"), int) else "examples"
    note = (
        f"Validation figures, on {run.best[unit]:,} {unit}, for the best checkpoint "
        f"(step {run.best['step']:,}). The same data chose it, so a test set may score worse."
    )
    if "calibration" in run.best:
        note += " Any intervals and thresholds were also fitted on it."
    if unknown := run.best.get("unknown_tokens"):
        note += f" {unknown:,} of the tokens are not in the vocabulary, and count as one unknown."
    return tag("header", heading, tag("div", tiles, class_="tiles"), tag("p", note, class_="note"))


def _name(metric: str) -> str:
    score, _, of = metric.partition(":")
    name = _NAMES.get(score) or score.replace("_", " ")
    return f"{of}: {name}" if of else name


def _score(name: str, value: float) -> str:
    if name.partition(":")[0] in _PERCENTAGES and 0 <= value <= 1:
        return f"{value:.2%}"
    return f"{value:,.0f}" if 1000 <= value < 1e9 else f"{value:#.4g}"


def _findings(run: Records) -> Markup:
    cards = [
        tag(
            "div",
            tag(
                "h3",
                finding["title"],
                [" in ", tag("code", finding["layer"])] if finding["layer"] else None,
                tag("small", f"step {finding['step']:,}"),
            ),
            tag("p", f"{finding['evidence'][:1].upper()}{finding['evidence'][1:]}."),
            tag("p", tag("b", "Try "), f"{finding['advice']}."),
            class_="card finding",
        )
        for finding in run.findings
    ]
    if not cards and run.summaries:
        cards = [tag("p", "The doctor found nothing wrong with training.", class_="card healthy")]
    return section("Findings", None if cards else "No step has been recorded yet.", cards)


def _settings(run: Records) -> Markup:
    hparams = {**run.config["hparams"], "seed": run.config.get("seed")}
    rows = [
        tag("p", tag("span", name), tag("code", shortened(_plain(value), 200)))
        for name, value in sorted(hparams.items())
    ]
    cards = [tag("div", tag("h3", "Hparams"), tag("div", rows, class_="hparams"), class_="card")]
    if run.parameters:
        variables = [
            (
                [row["name"], tag("small", "frozen") if row["frozen"] else None],
                " × ".join(map(str, row["shape"])) or "scalar",
                f"{row['count']:,}",
            )
            for row in run.parameters
        ]
        listing = table(("variable", "shape", "count"), variables)
        cards.append(tag("div", tag("h3", "Parameters"), listing, class_="card"))
    return section("Settings", None, tag("div", cards, class_="pair"))


def _plain(value: Any) -> str:
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


def _reproduce(run: Records) -> Markup:
    versions = ", ".join(f"{k} {v}" for k, v in run.config.get("versions", {}).items())
    command = tag("pre", shlex.join(run.config.get("command", [])), class_="card")
    return section("Reproduce", None, command, tag("p", versions, class_="note"))
