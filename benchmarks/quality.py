"""Test accuracy on public data, through the commands and with default hparams.

    python -m benchmarks.quality DATA_FOLDER [--tasks adult trec] [--seeds 3]

Checkpoints are chosen on validation data. Each test split is read once, by `zoo.evaluate`.
"""

import argparse
import dataclasses
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_ADULT_COLUMNS = (
    "age,workclass,fnlwgt,education,education-num,marital-status,occupation,relationship,race,"
    "sex,capital-gain,capital-loss,hours-per-week,native-country,label"
)


@dataclasses.dataclass(frozen=True)
class Task:
    train: list[str]
    test: list[str]


def tasks(data: Path, scratch: Path) -> dict[str, Task]:
    vowels, sick = data / "japanese_vowels", data / "sick"
    trec_train, trec_test = (
        _trec_as_tsv(data / "trec" / name, scratch)
        for name in ("train_5500.label", "TREC_10.label")
    )
    return {
        "mnist": Task(["--model=mnist_cnn", f"--data={data}/mnist"], [f"--data={data}/mnist"]),
        "adult": Task(
            [
                "--model=dnn_classifier",
                f"--data={data}/adult/adult.data",
                f"--column_names={_ADULT_COLUMNS}",
            ],
            [f"--data={data}/adult/adult.test", "--label_map=<=50K.=<=50K,>50K.=>50K"],
        ),
        "trec": Task(["--model=gru_classifier", f"--data={trec_train}"], [f"--data={trec_test}"]),
        "vowels": Task(
            ["--model=gru_classifier", f"--data={vowels}/JapaneseVowels_TRAIN.ts"],
            [f"--data={vowels}/JapaneseVowels_TEST.ts"],
        ),
        "sick": Task(
            [
                "--model=swem",
                f"--data={sick}/SICK_train.txt",
                f"--eval_data={sick}/SICK_trial.txt",
                "--label_column=entailment_judgment",
            ],
            [f"--data={sick}/SICK_test_annotated.txt"],
        ),
    }


def _trec_as_tsv(path: Path, scratch: Path) -> Path:
    """A line of TREC is `COARSE:fine question`; the task is the six coarse classes."""
    lines = ["label\ttext"]
    for line in path.read_text("latin-1").splitlines():
        label, question = line.split(" ", 1)
        lines.append(f"{label.split(':')[0]}\t{question}")
    target = scratch / f"{path.stem}.tsv"
    target.write_text("\n".join(lines) + "\n", "utf-8")
    return target


def _zoo(command: str, flags: list[str], cache: Path) -> str:
    done = subprocess.run(
        [sys.executable, "-m", f"zoo.{command}", *flags],
        env={**os.environ, "ZOO_CACHE_DIR": str(cache)},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def measure(task: Task, seed: int, run: Path) -> tuple[float, float, list[str]]:
    """The test accuracy, the seconds that `zoo.train` took with no cache, the doctor's findings."""
    cache = run.with_name(f"{run.name}-cache")
    started = time.perf_counter()
    _zoo("train", [*task.train, f"--seed={seed}", f"--model_dir={run}"], cache)
    seconds = time.perf_counter() - started
    metrics = json.loads(_zoo("evaluate", [*task.test, f"--model_dir={run}", "--json"], cache))
    findings = run / "findings.jsonl"
    return (
        metrics["accuracy"],
        seconds,
        findings.read_text().splitlines() if findings.exists() else [],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=["mnist", "adult", "trec", "vowels", "sick"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        known = tasks(arguments.data, Path(scratch))
        for name in arguments.tasks or known:
            runs = [
                measure(known[name], seed, Path(scratch, f"{name}-{seed}"))
                for seed in range(arguments.seeds)
            ]
            scores = [100 * accuracy for accuracy, _, _ in runs]
            findings = [finding for _, _, found in runs for finding in found]
            print(
                f"{name:<7} mean {statistics.mean(scores):.2f}%  "
                f"seeds {', '.join(f'{score:.2f}' for score in scores)}  "
                f"slowest {max(seconds for _, seconds, _ in runs):.0f} s  "
                f"doctor's findings {len(findings)}",
                *findings,
                sep="\n  ",
                flush=True,
            )


if __name__ == "__main__":
    main()
