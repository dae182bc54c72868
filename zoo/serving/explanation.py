"""Which of a table's columns an export's answers depend on, and how. It only asks the export."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from input_fns.features.feature import Arrays
from input_fns.sources.source import Column, Rows
from zoo.base.errors import ZooError
from zoo.heads.head import Head, Json
from zoo.serving.predictor import Answer, Predictor

_REFERENCE_ROWS = 32
_WEIGHT_OF_SCORES = 5.0  # beside one column, in choosing those
_CELLS_AT_ONCE = 1 << 18
_POINTS, _MOST_CATEGORIES, _MOST_LINES = 15, 10, 6


class Explainer:
    """A column is one of the user's file, so the parts of a date or of a list move together."""

    def __init__(self, predictor: Predictor) -> None:
        if not self.suits(predictor.head):
            raise ZooError(
                f"the model {predictor.description['model']} cannot be explained: that needs "
                "columns of numbers, categories or texts, and one answer for each row"
            )
        self._predictor, self._heads = predictor, predictor.head.parts()
        layout = predictor.head.schema.layout
        self._inputs, origins = {one.name: one for one in layout.inputs}, layout.origins()
        self.columns = list(dict.fromkeys(origins.values()))
        places = {column: place for place, column in enumerate(self.columns)}
        self._places = {name: places[origin] for name, origin in origins.items()}

    @staticmethod
    def suits(head: Head) -> bool:
        kinds = {column.kind for column in head.schema.layout.inputs}
        has_scores = all(part.score_output for part in head.parts())
        return has_scores and not kinds & {"image", "sequence", "node"}

    def importances(self, cells: Arrays) -> list[dict[str, float]]:
        """For each target, how far its scores move when a column comes from another row.

        The shares add up to 1, and the largest comes first.
        """
        rows, columns = _count(cells), len(self.columns)
        order, others = np.random.default_rng(0).permutation(rows), np.zeros(rows, int)
        others[order] = np.roll(order, 1)
        usual, moves = self._predictor.scores(cells), np.zeros((len(self._heads), columns))
        for column, row in self._chunks(columns, rows):
            is_own = np.arange(columns) != column[:, None]
            found = self._mixed(cells, row, cells, others[row], is_own)
            for total, scores, before in zip(moves, found, usual, strict=True):
                total += np.bincount(column, np.abs(scores - before[row]).sum(axis=1), columns)
        return [by_share(dict(zip(self.columns, total, strict=True))) for total in moves]

    def effect(
        self, cells: Arrays, usual: Arrays, column: str, target: int, label: str | None
    ) -> Json | None:
        """A target's mean score when every row has one of the `usual` values (Friedman, 2001).

        Without a `label`, for those of the labels that the column moves most.
        """
        values = _typical(self._inputs[column], usual[column]) if column in self._inputs else []
        if len(values) < 2:
            return None
        rows, labels = _count(cells), self._heads[target].schema.target.labels or [""]
        means = np.zeros((len(values), len(labels)))
        for point, row in self._chunks(len(values), rows):
            asked = {name: one[row] for name, one in cells.items()}
            asked[column] = np.array(values, cells[column].dtype)[point]
            np.add.at(means, point, self._predictor.scores(asked)[target] / rows)
        moved = np.argsort(-np.ptp(means, axis=0), kind="stable")[:_MOST_LINES]
        shown = [labels.index(label)] if label else sorted(moved)
        lines = {labels[one]: means[:, one].tolist() for one in shown}
        return {"column": column, "values": values, "lines": lines}

    def reference(self, cells: Arrays) -> Arrays:
        """A few rows whose mean scores and cells are those of all (herding: Welling, 2009)."""
        scores = np.column_stack(self._predictor.scores(cells))
        parts = [_standardised(scores) * _WEIGHT_OF_SCORES / scores.shape[1] ** 0.5]
        for name, column in self._inputs.items():
            if column.kind == "number":
                parts.append(_standardised(cells[name]))
            parts += [
                _standardised(cells[name] == value) * np.mean(cells[name] == value) ** 0.5
                for value in (_typical(column, cells[name]) if column.kind == "category" else ())
            ]
        traits = np.column_stack(parts)
        chosen: list[int] = []
        for _ in range(min(_REFERENCE_ROWS, len(traits))):
            distances = np.square(traits + traits[chosen].sum(axis=0)).sum(axis=1)
            distances[chosen] = np.inf
            chosen.append(int(np.argmin(distances)))
        return {name: values[chosen] for name, values in cells.items()}

    def answer(self, reference: Arrays, labels: Mapping[str, str]) -> Answer:
        """Predictions with Shapley values, from random orders (Štrumbelj and Kononenko, 2014).

        Each reference row turns into the explained one a column at a time, and a column is credited
        with the mean of the changes that it makes. `labels` has any to explain, by `Head.part`.
        """
        count, columns = _count(reference), len(self.columns)
        random = np.random.default_rng(0)
        turns = np.array([random.permutation(columns) for _ in range(count)])  # of each column
        turns[1::2] = columns - 1 - turns[: count - 1 : 2]  # each order, and then its reverse
        starts = self._predictor.scores(reference)

        def explained(rows: Rows) -> list[Json]:
            predictions, shape = self._predictor.answers(rows), (len(rows), count, columns)
            ends = zip(self._heads, self._predictor.scores(rows.inputs), strict=True)
            chosen = [
                _explained_labels(head, scores, predictions, labels.get(head.part))
                for head, scores in ends
            ]
            paths = np.zeros((len(self._heads), *shape))
            for row, other, turn in self._chunks(*shape):
                found = self._mixed(
                    rows.inputs, row, reference, other, turns[other] <= turn[:, None]
                )
                for path, scores, label in zip(paths, found, chosen, strict=True):
                    path[row, other, turn] = scores[np.arange(len(row)), label[row]]
            for head, path, start, label in zip(self._heads, paths, starts, chosen, strict=True):
                changes = np.diff(path, axis=2, prepend=start.T[label, :, None])
                credits = np.take_along_axis(changes, turns[None], axis=2).mean(axis=1)
                for prediction, one, credit in zip(predictions, label, credits, strict=True):
                    head.own(prediction).update(self._account(head, one, start[:, one], credit))
            return predictions

        def a_few_at_a_time(rows: Rows) -> list[Json]:
            size = max(1, _CELLS_AT_ONCE // (count * columns))
            return [prediction for part in rows.parts(size) for prediction in explained(part)]

        return a_few_at_a_time

    def _account(self, head: Head, label: int, start: np.ndarray, credits: np.ndarray) -> Json:
        names, order = head.schema.target.labels, np.argsort(-np.abs(credits), kind="stable")
        return ({"explained_label": names[label]} if names else {}) | {
            "average": float(start.mean()),
            "contributions": {self.columns[at]: float(f"{credits[at]:.7g}") for at in order},
        }

    def _chunks(self, *shape: int) -> Iterator[Sequence[np.ndarray]]:
        """Every index into an array of this shape, as many at a time as suits the table's width."""
        total, size = int(np.prod(shape)), max(64, _CELLS_AT_ONCE // len(self._inputs))
        for start in range(0, total, size):
            yield np.unravel_index(np.arange(start, min(start + size, total)), shape)

    def _mixed(
        self, own: Arrays, row: np.ndarray, others: Arrays, other: np.ndarray, is_own: np.ndarray
    ) -> list[np.ndarray]:
        """The scores of rows that have their own cells only where `is_own` [N, columns] says."""
        return self._predictor.scores(
            {
                name: np.where(is_own[:, place], own[name][row], others[name][other])
                for name, place in self._places.items()
            }
        )


def by_share(amounts: Mapping[str, float]) -> dict[str, float]:
    total = sum(amounts.values()) or 1.0
    return {
        name: float(amounts[name] / total) for name in sorted(amounts, key=lambda n: -amounts[n])
    }


def sample(blocks: Iterable[Rows], size: int) -> Arrays:
    """Rows drawn evenly from any number of them, in flat memory."""
    kept: dict[str, np.ndarray] = {}
    random, draws = np.random.default_rng(0), np.zeros(0)
    for rows in blocks:
        draws = np.r_[draws, random.random(len(rows))]
        lowest = np.sort(np.argsort(draws)[:size])
        joined = {n: np.concatenate([kept.get(n, v[:0]), v]) for n, v in rows.inputs.items()}
        kept, draws = {name: values[lowest] for name, values in joined.items()}, draws[lowest]
    return kept


def _count(cells: Arrays) -> int:
    return len(next(iter(cells.values())))


def _typical(column: Column, cells: np.ndarray) -> list[Any]:
    """A number's quantiles, or the commonest categories."""
    if column.kind == "category":
        values, counts = np.unique(cells, return_counts=True)
        return list(values[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]])
    if column.kind != "number" or not len(known := cells[np.isfinite(cells)]):
        return []
    quantiles = np.quantile(known, np.linspace(0.02, 0.98, _POINTS), method="nearest")
    distinct = np.unique(known)
    return list((distinct if len(distinct) <= 2 * _POINTS else np.unique(quantiles)).tolist())


def _standardised(values: np.ndarray) -> np.ndarray:
    """With 0 for a missing value."""
    known = np.ma.masked_invalid(values.astype(float))
    return np.asarray(((known - known.mean(axis=0)) / known.std(axis=0)).filled(0))


def _explained_labels(
    head: Head, scores: np.ndarray, predictions: Sequence[Json], wanted: str | None
) -> np.ndarray:
    """For each row: the wanted label, or else the predicted one, or else the likeliest."""
    names = (wanted or head.own(one).get("label", "") for one in predictions)
    pairs = zip(names, scores.argmax(axis=1), strict=True)
    return np.array([head.schema.target.ids.get(name, likeliest) for name, likeliest in pairs])
