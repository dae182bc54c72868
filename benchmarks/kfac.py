"""The updates and seconds that K-FAC, momentum and Adam need to fit MNIST's training images.

python -m benchmarks.kfac DATA_FOLDER/mnist

Each optimizer's settings are chosen from a grid on one seed, and then run on three others.
"""

import argparse
import gzip
import itertools
import math
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

import zoo
from zoo.layers.dense import dense

_UNITS, _BATCH, _GOAL = (256, 256), 2048, 0.02
_CHECK_EVERY, _MOST_UPDATES = 5, 1000
_GRIDS: dict[str, dict[str, list[Any]]] = {
    "momentum": {
        "momentum": [0.98, 0.95, 0.9, 0.99],
        "learning_rate": [0.1, 0.2, 0.4, 0.8, 0.05],
        "nesterov": [True],
    },
    "adam": {"learning_rate": [0.008, 0.004, 0.016, 0.002]},
    "kfac": {"learning_rate": [0.01, 0.03, 0.1, 0.003], "kfac_damping": [1e-3, 1e-2, 1e-4]},
}


def read(folder: Path, name: str, header: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)


def fit(
    images: np.ndarray, labels: np.ndarray, hparams: dict[str, Any], seed: int, most: float
) -> tuple[float, float]:
    """The updates until the loss over all the images is below the goal, and their seconds."""
    v1, random = tf.compat.v1, np.random.default_rng(seed)
    with tf.Graph().as_default(), v1.Session() as session:
        v1.set_random_seed(seed)
        x, y = v1.placeholder(tf.float32, [None, 784]), v1.placeholder(tf.int32, [None])
        hidden = x
        for number, units in enumerate(_UNITS):
            hidden = tf.nn.relu(dense(hidden, units, f"dense{number}"))
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(y, dense(hidden, 10, "logits"))
        loss = tf.reduce_mean(losses)
        step = zoo.build_train_op(loss, {**hparams, "max_skipped_steps": _MOST_UPDATES + 1})
        session.run(v1.global_variables_initializer())
        order = itertools.chain.from_iterable(random.permutation(len(labels)) for _ in range(99))
        seconds = 0.0
        for update in range(1, int(min(most, _MOST_UPDATES)) + 1):
            rows = list(itertools.islice(order, _BATCH))
            batch, began = {x: images[rows], y: labels[rows]}, time.perf_counter()
            session.run(step, batch)
            seconds += time.perf_counter() - began
            # A batch's loss says when the dearer check is worth making.
            is_due = update % _CHECK_EVERY == 0 and session.run(loss, batch) < 1.5 * _GOAL
            if is_due and session.run(loss, {x: images, y: labels}) < _GOAL:
                return update, seconds
    return math.inf, math.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path)
    folder = parser.parse_args().mnist
    images = read(folder, "train-images-idx3-ubyte.gz", 16).reshape(-1, 784) / np.float32(255)
    labels = read(folder, "train-labels-idx1-ubyte.gz", 8)
    for optimizer, grid in _GRIDS.items():
        best, fewest = {}, math.inf
        for values in itertools.product(*grid.values()):
            hparams = {"optimizer": optimizer, **dict(zip(grid, values, strict=True))}
            if (updates := fit(images, labels, hparams, 0, fewest)[0]) < fewest:
                best, fewest = hparams, updates
        counts, times = zip(
            *(fit(images, labels, best, s, math.inf) for s in (1, 2, 3)), strict=True
        )
        median = f"{statistics.median(counts)} updates in {statistics.median(times):.1f} s"
        print(f"{best}: {median}; each seed {counts}", flush=True)


if __name__ == "__main__":
    main()
