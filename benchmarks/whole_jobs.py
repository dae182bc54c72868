"""Times `zoo train`, `zoo evaluate` and `zoo predict` on the penguins, from command to exit.

Beside them runs the same training in plain pandas and PyTorch, and perhaps another commit. Each
process times the import of its own framework. The sides take turns, each with compiled bytecode,
built kernels and an empty data cache.
"""

import argparse
import collections
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tabulate import tabulate

_ROOT = Path(__file__).parents[1]
_PEER = "benchmarks.peers.pytorch.table_job"
_LABEL = "species"

# `python -m MODULE`, which also writes down how long the import of one package takes.
_TIMED = """
import importlib.machinery, pathlib, runpy, sys, time
package, note, module = sys.argv[1:4]
del sys.argv[1:4]

class Timer:
    def find_spec(name, path, target=None):
        if name != package:
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def timed(module):
            began = time.perf_counter()
            execute(module)
            pathlib.Path(note).write_text(str(time.perf_counter() - began))

        spec.loader.exec_module = timed
        return spec

sys.meta_path.insert(0, Timer)
runpy.run_module(module, run_name="__main__", alter_sys=True)
"""


class Timing(NamedTuple):
    whole: float
    importing: float
    after_import: float
    megabytes: float  # the peak of its largest process


def timed(source: Path, scratch: Path, package: str, *command: str) -> Timing:
    note, log = scratch / "import_seconds", scratch / "log"
    environment = {**os.environ, "PYTHONPATH": str(source), "ZOO_CACHE_DIR": str(scratch / "cache")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    arguments = [sys.executable, "-c", _TIMED, package, str(note), *command]
    with log.open("w") as output:
        began = time.perf_counter()
        job = subprocess.Popen(arguments, cwd=source, env=environment, stdout=output, stderr=output)
        _, job.returncode, usage = os.wait4(job.pid, 0)
        whole = time.perf_counter() - began
    if job.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{log.read_text()}")
    importing = float(note.read_text())
    return Timing(whole, importing, whole - importing, usage.ru_maxrss / 1024)


def zoo_jobs(source: Path, scratch: Path, data: str) -> dict[str, Timing]:
    shared = (f"--data={data}", f"--model_dir={scratch / 'run'}")
    own = {"train": ("--model=dnn_classifier", f"--label_column={_LABEL}")}
    return {
        name: timed(source, scratch, "tensorflow", "zoo", name, *shared, *own.get(name, ()))
        for name in ("train", "evaluate", "predict")
    }


def pytorch_jobs(source: Path, scratch: Path, data: str) -> dict[str, Timing]:
    return {"train": timed(source, scratch, "torch", _PEER, data, _LABEL, f"{scratch}/model.pt")}


def unpacked(commit: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", commit], cwd=_ROOT, check=True, capture_output=True)
    subprocess.run(["tar", "-x"], cwd=folder, check=True, input=archive.stdout)
    return folder


def table(timings: dict[tuple[str, str], list[Timing]], against: str | None) -> str:
    medians = {
        key: Timing(*map(statistics.median, zip(*runs, strict=True)))
        for key, runs in timings.items()
    }
    rows = []
    for (job, side), found in medians.items():
        after = sorted(run.after_import for run in timings[job, side])
        spread = f"{found.after_import:.2f} ({after[0]:.2f} to {after[-1]:.2f})"
        share = [found.after_import / medians[job, against].after_import] if against else []
        rows.append([job, side, found.whole, found.importing, spread, int(found.megabytes), *share])
    head = ["job", "side", "whole, s", "import, s", "after the import, s", "peak MB"]
    head += [f"over {against}"] if against else []
    return tabulate(sorted(rows, key=lambda row: row[0] != "train"), head, "pipe", floatfmt=".2f")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=os.path.abspath, help="penguins.csv")
    parser.add_argument("--against", help="a commit of this repository")
    parser.add_argument("--rounds", type=int, default=5)
    flags = parser.parse_args()
    timings = collections.defaultdict(list)
    with tempfile.TemporaryDirectory() as other:
        sides = {"zoo": (zoo_jobs, _ROOT), "PyTorch": (pytorch_jobs, _ROOT)}
        if flags.against:
            sides[flags.against] = (zoo_jobs, unpacked(flags.against, Path(other)))
        for number in range(flags.rounds + 1):  # the first compiles the bytecode and the kernels
            for side, (jobs, source) in sides.items():
                with tempfile.TemporaryDirectory() as scratch:
                    found = jobs(source, Path(scratch), flags.data)
                for job in found if number else ():
                    timings[job, side].append(found[job])
    print(table(timings, flags.against))


if __name__ == "__main__":
    main()
