"""The fixed division of a sample into a training part and a test part."""

import numpy as np

from input_fns.source import Part


def rows_of(part: Part, labels: np.ndarray) -> np.ndarray:
    """Row numbers. Every fifth example of each class is for testing."""
    is_test = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        is_test[np.flatnonzero(labels == label)[4::5]] = True
    return np.flatnonzero(is_test == (part == "test"))
