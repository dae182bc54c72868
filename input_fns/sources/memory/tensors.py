"""Python's values as `Rows` for a user's own model, whose inputs are plain tensors."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.errors import DataError
from input_fns.sources.source import Column, Rows

_ROWS_AT_ONCE = 256


def read(rows: Iterator[tuple[str, Any]], inputs: Sequence[Column]) -> Iterator[Rows]:
    """Each row comes with what messages call it, and is a dict by the features' names."""
    while block := list(itertools.islice(rows, _ROWS_AT_ONCE)):
        yield Rows({one.name: np.stack([_value(*row, one) for row in block]) for one in inputs})


def _value(where: str, row: Any, wanted: Column) -> np.ndarray:
    if not isinstance(row, Mapping) or wanted.name not in row:
        raise DataError(f"{where}: must be a dict with the feature {wanted.name!r}")
    try:
        given = np.asarray(row[wanted.name])
    except ValueError:  # lists of unequal length
        given = np.asarray(None)
    dtype = tf.as_dtype(wanted.dtype)
    kinds = "SU" if dtype == tf.string else "biuf" if dtype.is_floating else "biu"
    if given.dtype.kind not in kinds or given.shape != wanted.shape:
        raise DataError(
            f"{where}: {wanted.name!r} must be {dtype.name} of shape {list(wanted.shape)}"
        )
    # Not from `given`, since NumPy's own string types drop zero bytes at the end.
    return np.asarray(row[wanted.name], dtype.as_numpy_dtype)
