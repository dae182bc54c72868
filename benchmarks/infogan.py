"""How many of MNIST's test digits `infogan` gets right, once its categories are matched to them.

python -m benchmarks.infogan DATA_FOLDER/mnist [--seeds 3]
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.kfac import read
from benchmarks.quality import zoo
from benchmarks.search import timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    digits, data = (
        read(arguments.mnist, "t10k-labels-idx1-ubyte.gz", 8),
        f"--data={arguments.mnist}",
    )
    scores = []
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(arguments.seeds):
            run = Path(scratch, str(seed))
            seconds = timed("train", ["--model=infogan", data, f"--seed={seed}"], run)
            printed = zoo("predict", [data, f"--model_dir={run}"], Path(scratch, "cache"))
            categories = [int(json.loads(line)["label"]) for line in printed.splitlines()]
            counts = np.bincount(10 * np.array(categories) + digits, minlength=100).reshape(10, 10)
            scores.append(counts[linear_sum_assignment(-counts)].sum() / len(digits))
            print(f"seed {seed}: {scores[-1]:.2%} in {seconds:.0f} s", flush=True)
    print(f"median: {statistics.median(scores):.2%}")


if __name__ == "__main__":
    main()
