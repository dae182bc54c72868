"""Users' files and TFDS as `tf.data` pipelines. The names in `__all__` are public."""

from typing import Any

from input_fns.encoding import Encoding
from input_fns.errors import DataError
from input_fns.sources.source import ReaderOptions

__all__ = ["Data", "DataError", "Encoding", "ReaderOptions"]


def __getattr__(name: str) -> Any:
    if name != "Data":
        raise AttributeError(f"module 'input_fns' has no attribute {name!r}")
    from input_fns.data import Data  # it imports TensorFlow

    return Data
