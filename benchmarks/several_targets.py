"""Two targets on one network against each learnt alone, on the held-out part of the penguins.

python -m benchmarks.several_targets PENGUINS_CSV [--seeds 10]
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path
from typing import Any

import zoo

_CLASS, _NUMBER = "species", "body_mass_g"


def _best(data: Path, seed: int, **flags: Any) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as run:
        zoo.fit(data, model="dnn_classifier", model_dir=run, seed=seed, **flags)
        return dict(json.loads(Path(run, "metrics.json").read_text())["best"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    rows = []
    print("seed, accuracy together and alone, RMSE together and alone")
    for seed in range(arguments.seeds):
        both = _best(arguments.data, seed, label_columns=[_CLASS, _NUMBER])
        species = _best(arguments.data, seed, label_column=_CLASS, ignore_columns=[_NUMBER])
        mass = _best(arguments.data, seed, label_column=_NUMBER, ignore_columns=[_CLASS])
        rows.append(
            [both[_CLASS]["accuracy"], species["accuracy"], both[_NUMBER]["rmse"], mass["rmse"]]
        )
        print(seed, *(f"{value:.4g}" for value in rows[-1]), flush=True)
    print("mean", *(f"{statistics.mean(column):.4g}" for column in zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
