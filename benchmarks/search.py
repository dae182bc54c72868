"""What `zoo search` and `--time_limit` give for their time.

python -m benchmarks.search DATA_FOLDER [--parts overhead memory limits housing sick] [--seeds 1]

Each test split is read once, by `zoo evaluate`, after the search has ended.
"""

import argparse
import dataclasses
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.quality import Task, tasks, zoo

_TRIALS, _MANY_TRIALS, _SINGLE_RUNS = 20, 100, 3
_SEARCH_SECONDS, _TRAIN_SECONDS = 600, 60


def timed(command: str, flags: list[str], run: Path) -> float:
    """With no cache."""
    started = time.perf_counter()
    zoo(command, [*flags, f"--model_dir={run}"], run.with_name(f"{run.name}-cache"))
    return time.perf_counter() - started


def overhead(flags: list[str], scratch: Path) -> None:
    each = [timed("train", flags, scratch / f"single-{n}") for n in range(_SINGLE_RUNS)]
    apart = _TRIALS * statistics.median(each)
    for name, more in {"by default": [], "in one process": ["--processes=1"]}.items():
        seconds = timed("search", [*flags, *more, f"--trials={_TRIALS}"], scratch / name)
        print(f"{_TRIALS} trials {name}: {seconds:.1f} s, {seconds / apart:.1%} of {apart:.0f} s")


def memory(flags: list[str], scratch: Path) -> None:
    flags = [*flags, f"--trials={_MANY_TRIALS}", "--processes=1", f"--model_dir={scratch}/memory"]
    command, sizes = [sys.executable, "-m", "zoo.search", *flags], []
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        for line in process.stderr or ():
            if line.startswith(b"Trial "):
                sizes.append(psutil.Process(process.pid).memory_info().rss / 1e6)
    print("MB after each tenth trial:", *(f"{size:.0f}" for size in sizes[9::10]))


def scored(
    name: str, command: str, task: Task, flags: list[str], seeds: int, scratch: Path
) -> None:
    for seed in range(seeds):
        run = scratch / f"{name}-{command}-{seed}"
        seconds = timed(command, [*task.train, *flags, f"--seed={seed}"], run)
        printed = zoo("evaluate", [*task.test, f"--model_dir={run}", "--json"], scratch / "cache")
        metric, record = task.metrics[0], run / "search.json"
        line = f"{name}, zoo {command}, seed {seed}: {metric} {json.loads(printed)[metric]:.5g}"
        if record.exists():
            study = json.loads(record.read_text())
            first, best = study["trials"][0], study["trials"][study["best"]]
            line += f", {len(study['trials'])} trials, validation {first['score']:.5g} to "
            line += f"{best['score']:.5g} with {best['hparams']}"
        print(f"{line}, in {seconds:.1f} s", flush=True)


def main() -> None:
    parts = ["overhead", "memory", "limits", "housing", "sick"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    penguins = [f"--data={arguments.data}/penguins/penguins.csv", "--label_column=species"]
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        known = tasks(arguments.data, scratch)

        def run(name: str, command: str, seconds: int | None) -> None:
            task, limit = known[name], [f"--time_limit={seconds}"] if seconds else []
            flags = [flag.replace("=dnn_classifier", "=tabular") for flag in task.train]
            task = dataclasses.replace(task, train=flags)
            scored(name, command, task, limit, arguments.seeds, scratch)

        for part in arguments.parts:
            if part in ("overhead", "memory"):
                (overhead if part == "overhead" else memory)(penguins, scratch)
            elif part == "limits":
                run("mnist", "train", _TRAIN_SECONDS)
                run("adult", "train", _TRAIN_SECONDS)
            else:
                run(part, "train", None)
                run(part, "search", _SEARCH_SECONDS)


if __name__ == "__main__":
    main()
