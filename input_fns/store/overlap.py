"""Notices evaluation examples that were trained on, with nothing but the run folder."""

import logging
import os

import numpy as np
import tensorflow as tf

from input_fns.files import read_bytes
from input_fns.fitted_files import Expected
from input_fns.store.shards import HASH, SIZE, Shards

FILE = "training_hashes.int64"

_MOST_REMEMBERED = 1_000_000
_USUAL_IN_TEXT = 0.25  # blank lines, headings and names recur in any running text

_log = logging.getLogger(__name__)


def remember(directory: str, training: Shards) -> None:
    left = _MOST_REMEMBERED
    with tf.io.gfile.GFile(os.path.join(directory, FILE), "wb") as file:
        for batch in (batch[HASH] for batch in training.batches([HASH])):
            file.write(batch[:left].numpy().astype("<i8").tobytes())
            left -= len(batch)
            if left <= 0:
                return


def warn(spec: str, directory: str, expected: Expected, shards: Shards) -> None:
    path = os.path.join(directory, FILE)
    if not expected.is_met_by(path):
        cause = f"{path} is missing or damaged, so examples that were trained on go unnoticed"
        _log.warning("%s; the run's zoo train command makes it again", cause)
        return
    trained = np.frombuffer(read_bytes(path), "<i8")
    shared = total = shared_size = total_size = 0
    for batch in shards.batches([name for name in (HASH, SIZE) if name in shards.columns]):
        found = np.isin(batch[HASH], trained)
        shared += int(found.sum())
        total += len(found)
        if SIZE in batch:
            shared_size += int(batch[SIZE].numpy()[found].sum())
            total_size += int(batch[SIZE].numpy().sum())
    if shared and shared_size >= _USUAL_IN_TEXT * total_size:
        _log.warning(
            "%s: %s%s of its %s examples also occur in the training data, which flatters the score",
            spec,
            "at least " if len(trained) == _MOST_REMEMBERED else "",
            f"{shared:,}",
            f"{total:,}",
        )
