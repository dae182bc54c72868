"""The linear baselines, from scikit-learn. They take and give NumPy arrays only."""

import dataclasses
import importlib
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from zoo.base import standby

_CHARACTERS = 3000  # of a text: about the 512 words that the models read
_MOST_WEIGHTS = 1_000_000
_FARTHEST = 5.0  # deviations that a number may lie from its mean
_TEXT_GAIN = 2.0  # TF-IDF values are small, so their weights need a weaker penalty


@dataclasses.dataclass(frozen=True, eq=False)
class Matrix:
    """Rows of a sparse matrix, which can be held without importing SciPy."""

    arrays: tuple[np.ndarray, np.ndarray, np.ndarray]  # CSR's data, indices and indptr
    shape: tuple[int, int]
    rows: np.ndarray

    def only(self, rows: np.ndarray) -> "Matrix":
        return dataclasses.replace(self, rows=self.rows[rows])

    def to_scipy(self) -> Any:
        from scipy import sparse

        return sparse.csr_matrix(self.arrays, self.shape)[self.rows]


def warm_up() -> None:
    for name in ("linear_model", "preprocessing", "feature_extraction.text"):
        importlib.import_module(f"sklearn.{name}")


@standby.delegated
def encode(columns: Sequence[tuple[str, np.ndarray, np.ndarray]], outputs: int) -> list[Matrix]:
    """Standardised numbers, one-hot categories and TF-IDF of words and their pairs.

    A column is its kind, its cells to learn from and its new cells. Each of those gets a matrix.
    """
    from scipy import sparse

    room = _MOST_WEIGHTS // outputs // max(1, sum(kind != "number" for kind, *_ in columns))
    encoders: dict[str, Callable[..., Any]] = {"number": _numbers, "text": _texts, "bag": _texts}
    blocks = [encoders.get(kind, _categories)(*cells, max(room, 2)) for kind, *cells in columns]
    parts = zip(*blocks, strict=True)
    stacked = (sparse.hstack(list(map(sparse.csr_matrix, part)), "csr") for part in parts)
    return [Matrix((x.data, x.indices, x.indptr), x.shape, np.arange(x.shape[0])) for x in stacked]


@standby.delegated
def logistic(
    learnt: Matrix, labels: np.ndarray, weights: np.ndarray, new: Matrix, classes: int
) -> np.ndarray:
    """Probabilities [N, classes] for the new rows."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    probabilities, present = np.zeros((len(new.rows), classes)), np.unique(labels).astype(int)
    probabilities[:, present] = 1
    if len(present) > 1:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            model = LogisticRegression(max_iter=200).fit(learnt.to_scipy(), labels, weights)
        probabilities[:, present] = model.predict_proba(new.to_scipy())
    return probabilities


@standby.delegated
def ridge(learnt: Matrix, labels: np.ndarray, weights: np.ndarray, new: Matrix) -> np.ndarray:
    from sklearn.linear_model import Ridge

    model = Ridge(alpha=3.0).fit(learnt.to_scipy(), labels.astype(float), weights)
    return np.asarray(model.predict(new.to_scipy()))


def _numbers(learnt: np.ndarray, new: np.ndarray, _: int) -> list[np.ndarray]:
    known = learnt[np.isfinite(learnt)].astype(float)
    mean, deviation = (known.mean(), known.std() or 1.0) if len(known) else (0.0, 1.0)
    standard = ((x.astype(float) - mean) / deviation for x in (learnt, new))
    return [np.c_[np.nan_to_num(x.clip(-_FARTHEST, _FARTHEST)), np.isnan(x)] for x in standard]


def _categories(learnt: np.ndarray, new: np.ndarray, room: int) -> list[Any]:
    from sklearn.preprocessing import OneHotEncoder

    encoder = OneHotEncoder(handle_unknown="ignore", max_categories=room)
    return [encoder.fit_transform(learnt[:, None]), encoder.transform(new[:, None])]


def _texts(learnt: np.ndarray, new: np.ndarray, room: int) -> list[Any]:
    """Terms are hashed, since a dictionary of every word pair would take gigabytes."""
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer

    # Each character of a script that is written without spaces counts as a word.
    words = r"[\u0e00-\u0e7f\u3040-\u9fff]|\w+|[^\w\s]"
    hasher = HashingVectorizer(
        token_pattern=words, ngram_range=(1, 2), alternate_sign=False, norm=None, dtype=np.float32
    )
    counts = [hasher.transform(text[:_CHARACTERS] for text in texts) for texts in (learnt, new)]
    having = np.bincount(counts[0].indices, minlength=1)
    kept = np.argsort(-having, kind="stable")[: np.clip(np.sum(having > 1), 1, room)]
    tfidf = TfidfTransformer(sublinear_tf=True).fit(counts[0][:, kept])
    return [_TEXT_GAIN * tfidf.transform(one[:, kept]) for one in counts]
