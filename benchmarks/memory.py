"""Peak memory of `zoo.train` on a small and a large CSV of made-up rows, sorted by label.

python -m benchmarks.memory [--megabytes 200 2000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

_ROWS_AT_ONCE = 50_000
# Enough steps to read several shards, so that the peak covers training too.
_FLAGS = ["--model=dnn_classifier", "--train_steps=1000", "--eval_every=500"]


def write_csv(path: Path, megabytes: int) -> int:
    random = np.random.default_rng(0)
    rows = 0
    with path.open("wb") as file:
        while file.tell() < megabytes * 1e6:
            label = int(file.tell() > megabytes * 5e5)
            numbers = random.normal(0.2 * label, 1, (12, _ROWS_AT_ONCE)).round(6)
            columns = {f"number{index}": values for index, values in enumerate(numbers)}
            for kinds in (5, 50, 500, 5000):
                ids = random.integers(kinds, size=_ROWS_AT_ONCE).astype(str)
                columns[f"category{kinds}"] = np.char.add("kind-", ids)
            columns["label"] = np.full(_ROWS_AT_ONCE, ["no", "yes"][label])
            csv.write_csv(pa.table(columns), file, csv.WriteOptions(include_header=not rows))
            rows += _ROWS_AT_ONCE
    return rows


def peak_megabytes(data: Path, scratch: Path) -> float:
    command = [sys.executable, "-m", "zoo.train", *_FLAGS, f"--data={data}"]
    with (scratch / "log").open("w") as log:
        process = subprocess.Popen(
            [*command, f"--model_dir={scratch / 'run'}"],
            env={**os.environ, "ZOO_CACHE_DIR": str(scratch / "cache")},
            stdout=log,
            stderr=log,
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit((scratch / "log").read_text())
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, nargs=2, default=[200, 2000])
    peaks = []
    for megabytes in parser.parse_args().megabytes:
        with tempfile.TemporaryDirectory() as scratch:
            data = Path(scratch, "rows.csv")
            rows = write_csv(data, megabytes)
            started = time.perf_counter()
            peaks.append(peak_megabytes(data, Path(scratch)))
            seconds = time.perf_counter() - started
        print(
            f"{megabytes} MB, {rows:,} rows: peak {peaks[-1]:.0f} MB, {seconds:.0f} s", flush=True
        )
    print(f"ratio {peaks[1] / peaks[0]:.2f}")


if __name__ == "__main__":
    main()
