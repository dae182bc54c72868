"""The report's sections about answers: confusion, scores by class or type, and mistakes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from zoo.display.markup import Markup, section, shortened, table, tag
from zoo.display.plots import heat_map

_MOST_LABELLED_CLASSES = 25  # Beyond this the matrix is a picture.
_MOST_CONFUSIONS = 10
_MOST_OPEN_ROWS = 25
_MOST_MISTAKES = 48
_MOST_OPEN_MISTAKES = 9
_MOST_CONFIDENT = (
    "The validation examples that it got wrong most confidently. Some may be mislabelled."
)


def classes(best: Mapping[str, Any], title: str, kind: str, unit: str) -> Markup | None:
    """`kind` is what one class is called, and `unit` what its support counts."""
    cards = []
    if matrix := best.get("confusion_matrix"):
        cards += _confusion([str(label) for label in matrix["labels"]], np.array(matrix["counts"]))
    if per_class := best.get("per_class"):
        cards.append(_card(f"Scores by {kind}", *_scores(per_class, kind, unit)))
    if not cards:
        return None
    note = f"On the validation data, for the best checkpoint (step {best['step']:,})."
    return section(title, note, tag("div", cards, class_="pair"))


def mistakes(
    found: list[dict[str, Any]] | None, title: str = "Mistakes", note: str = _MOST_CONFIDENT
) -> Markup | None:
    if found is None:
        return None
    if not found:
        return section(title, "The model got every validation example right.")
    shown = found[:_MOST_MISTAKES]
    pictures = all(mistake.get("image_png") for mistake in shown)
    cards = [_mistake(mistake) for mistake in shown]
    if pictures:
        return section(title, note, tag("div", cards, class_="pictures"))
    first, rest = cards[:_MOST_OPEN_MISTAKES], cards[_MOST_OPEN_MISTAKES:]
    more = tag("details", tag("summary", f"{len(rest)} more"), tag("div", rest, class_="grid"))
    return section(title, note, tag("div", first, class_="grid"), more if rest else None)


def _card(title: str, *children: Any) -> Markup:
    return tag("div", tag("h3", title), *children, class_="card")


def _confusion(labels: list[str], counts: np.ndarray) -> list[Markup]:
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    note = tag("p", "Rows are true labels and columns are predictions.", class_="note")
    if len(labels) <= _MOST_LABELLED_CLASSES:
        return [_card("Confusion matrix", note, _labelled_matrix(labels, counts, fractions))]
    picture = tag("img", src=heat_map(fractions), alt="Confusion matrix", class_="heat")
    wrong = np.where(np.eye(len(counts)), 0, counts)
    worst = np.argsort(-wrong, axis=None, kind="stable")[:_MOST_CONFUSIONS]
    rows = [
        (shortened(labels[true]), shortened(labels[predicted]), f"{wrong[true, predicted]:,}")
        for true, predicted in zip(*np.unravel_index(worst, wrong.shape), strict=True)
        if wrong[true, predicted]
    ]
    return [
        _card(f"Confusion matrix of {len(labels):,} classes", note, picture),
        _card("Commonest confusions", table(("label", "predicted", "count"), rows, 2)),
    ]


def _labelled_matrix(labels: list[str], counts: np.ndarray, fractions: np.ndarray) -> Markup:
    def cell(true: int, predicted: int) -> Markup:
        count, right = counts[true, predicted], true == predicted
        strength = 0.08 + 0.82 * fractions[true, predicted] ** 0.6 if count else 0
        colour = "37,99,201" if right else "221,107,32"
        pair = f"{labels[true][:60]} → {labels[predicted][:60]}"
        return tag(
            "td",
            f"{count:,}",
            style=f"background:rgba({colour},{strength:.2f})",
            class_="dark" if strength > 0.6 else None if count else "zero",
            title=f"{pair}: {fractions[true, predicted]:.1%}",
        )

    upright = "upright" if sum(map(len, labels)) > 40 else None
    head = [tag("th", tag("span", shortened(label, 18), class_=upright)) for label in labels]
    rows = [
        tag("tr", tag("th", shortened(label, 18)), [cell(true, p) for p in range(len(labels))])
        for true, label in enumerate(labels)
    ]
    matrix = tag("table", tag("thead", tag("tr", tag("th"), head)), tag("tbody", rows))
    return tag("div", matrix, class_="scroll matrix")


def _scores(per_class: dict[str, dict[str, float]], kind: str, unit: str) -> list[Markup]:
    def bar(value: float) -> Markup:
        return tag("span", f"{value:.3f}", class_="bar", style=f"--share:{value:.0%}")

    has_thresholds = any("threshold" in scores for scores in per_class.values())
    head = (kind, "precision", "recall", "F1", unit, *["threshold"] * has_thresholds)
    entries = list(per_class.items())
    if len(entries) > _MOST_OPEN_ROWS:
        entries.sort(key=lambda entry: (not entry[1]["support"], entry[1]["f1"]))
    rows = [
        (
            shortened(label),
            f"{scores['precision']:.3f}",
            f"{scores['recall']:.3f}",
            bar(scores["f1"]),
            f"{int(scores['support']):,}",
            *[f"{scores['threshold']:.3g}" if "threshold" in scores else ""] * has_thresholds,
        )
        for label, scores in entries
    ]
    if not (rest := rows[_MOST_OPEN_ROWS:]):
        return [table(head, rows)]
    return [
        tag("p", "The weakest first.", class_="note"),
        table(head, rows[:_MOST_OPEN_ROWS]),
        tag("details", tag("summary", f"{len(rest):,} more"), table(head, rest)),
    ]


def _mistake(mistake: dict[str, Any]) -> Markup:
    picture = None
    if png := mistake.get("image_png"):
        picture = tag("img", src=f"data:image/png;base64,{png}", alt="The example's image")
    aside = f"{mistake['probability']:.1%}" if "probability" in mistake else mistake.get("aside")
    verdict = tag(
        "p",
        "predicted ",
        tag("b", shortened(str(mistake["predicted"])), class_="wrong"),
        f" ({aside})" if aside else None,
        tag("span", "true ", tag("b", shortened(str(mistake["label"])))),
        class_="verdict",
    )
    inputs = [
        tag("div", tag("dt", shortened(column, 30)), tag("dd", shortened(str(text), 400)))
        for column, text in list((mistake.get("inputs") or {}).items())[:30]
    ]
    details = tag("dl", inputs) if inputs else None
    if passage := mistake.get("passage"):
        before, marked, after = passage
        words = [before[-200:], " ", tag("mark", shortened(marked, 200)), " ", after[:200]]
        details = tag("p", words, class_="passage", dir="auto")
    return tag("div", picture, verdict, details, class_="card mistake")
