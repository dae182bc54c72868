"""The data sets that come inside scikit-learn."""

import importlib
import importlib.util
import os

import numpy as np


def load(name: str, file: str, skip_rows: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """(values [N, F], class numbers [N]), as `sklearn.datasets.load_<name>` gives them.

    Importing scikit-learn takes a second or two, so its file is read directly if it is found.
    """
    package = importlib.util.find_spec("sklearn")
    if package and package.origin:
        path = os.path.join(os.path.dirname(package.origin), "datasets", "data", file)
        if os.path.isfile(path):
            table = np.loadtxt(path, delimiter=",", skiprows=skip_rows)
            return table[:, :-1], table[:, -1].astype(int)
    loader = getattr(importlib.import_module("sklearn.datasets"), f"load_{name}")
    values, classes = loader(return_X_y=True)
    return values, classes
