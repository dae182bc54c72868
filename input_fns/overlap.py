"""Notices evaluation examples that were trained on, with nothing but the run folder."""

import logging
import os
from collections.abc import Iterable

import numpy as np
import tensorflow as tf

from input_fns.schema import Schema

_FILE = "training_hashes.int64"
_MOST_REMEMBERED = 1_000_000

_log = logging.getLogger(__name__)


def remember(schema: Schema, hashes: Iterable[tf.Tensor]) -> None:
    left = _MOST_REMEMBERED
    with tf.io.gfile.GFile(os.path.join(schema["directory"], _FILE), "wb") as file:
        for batch in hashes:
            file.write(batch[:left].numpy().astype("<i8").tobytes())
            left -= len(batch)
            if left <= 0:
                return


def warn(spec: str, schema: Schema, hashes: Iterable[tf.Tensor]) -> None:
    with tf.io.gfile.GFile(os.path.join(schema["directory"], _FILE), "rb") as file:
        trained = np.frombuffer(file.read(), "<i8")
    shared = total = 0
    for batch in hashes:
        shared += int(np.isin(batch, trained).sum())
        total += len(batch)
    if shared:
        _log.warning(
            "%s: %s%s of its %s examples also occur in the training data, which flatters the score",
            spec,
            "at least " if schema["examples"] > len(trained) else "",
            f"{shared:,}",
            f"{total:,}",
        )
