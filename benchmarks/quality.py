"""Test scores on public data, through the commands, with default hparams unless a task says so.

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

ADULT_COLUMNS = (
    "age,workclass,fnlwgt,education,education-num,marital-status,occupation,relationship,race,"
    "sex,capital-gain,capital-loss,hours-per-week,native-country,label"
)
_MINILM = [
    "--model=bert",
    "--hparams=pretrained=sentence-transformers/all-MiniLM-L6-v2,sparse_updates=true",
]


@dataclasses.dataclass(frozen=True)
class Task:
    train: list[str]
    test: list[str]
    metrics: tuple[str, ...] = ("accuracy",)


def tasks(data: Path, scratch: Path) -> dict[str, Task]:
    vowels, sick = data / "japanese_vowels", data / "sick"
    ewt, hungarian = data / "ud_english_ewt" / "en_ewt-ud", data / "sigmorphon2022" / "hun"
    treebank = [f"--data={ewt}-train.conllu.gz", f"--eval_data={ewt}-dev.conllu.gz"]
    cora = [f"--data={data}/cora/nodes.csv", f"--edges={data}/cora/edges.csv"]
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
                f"--column_names={ADULT_COLUMNS}",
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
        "photos": Task([f"--data={data}/clothing_photos"], [f"--data={data}/clothing_photos"]),
        "housing": Task(
            [
                "--model=dnn_classifier",
                f"--data={data}/california_housing/train.csv",
                "--label_column=median_house_value",
            ],
            [f"--data={data}/california_housing/test.csv"],
            ("rmse", "coverage"),
        ),
        "stsb": Task(
            [*_MINILM, f"--data={data}/stsb/train.csv", "--label_column=score"],
            [f"--data={data}/stsb/test.csv"],
            ("spearman", "coverage"),
        ),
        **{
            name: Task(
                [*model, f"--data={data}/goemotions/train.csv.gz", "--task=multilabel"],
                [f"--data={data}/goemotions/test.csv.gz"],
                ("macro_f1", "micro_f1"),
            )
            for name, model in {"emotions": ["--model=swem"], "emotions_minilm": _MINILM}.items()
        },
        **{
            name: Task(
                ["--model=parser", *treebank, *more],
                [f"--data={ewt}-test.conllu.gz"],
                ("las", "uas", "tag_accuracy"),
            )
            for name, more in {"ewt": [], "ewt_minilm": ["--hparams_set=bert"]}.items()
        },
        **{
            f"hungarian_{size}": Task(
                [
                    f"--data={hungarian}/train_{size}.tsv",
                    f"--eval_data={hungarian}/dev.tsv",
                    "--target_column=form",
                ],
                [f"--data={hungarian}/test.tsv"],
                ("exact_match",),
            )
            for size in ("small", "large")
        },
        **{
            name: Task([*cora, "--split_column=split", "--column_types=words=tokens", *more], cora)
            for name, more in {"cora": [], "cora_agreement": ["--hparams=agreement=true"]}.items()
        },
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


def zoo(command: str, flags: list[str], cache: Path) -> str:
    done = subprocess.run(
        [sys.executable, "-m", f"zoo.{command}", *flags],
        env={**os.environ, "ZOO_CACHE_DIR": str(cache)},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def measure(task: Task, seed: int, run: Path) -> tuple[dict[str, float], float, list[str]]:
    """The test scores, the seconds that `zoo.train` took with no cache, the doctor's findings."""
    cache = run.with_name(f"{run.name}-cache")
    started = time.perf_counter()
    zoo("train", [*task.train, f"--seed={seed}", f"--model_dir={run}"], cache)
    seconds = time.perf_counter() - started
    metrics = json.loads(zoo("evaluate", [*task.test, f"--model_dir={run}", "--json"], cache))
    findings = run / "findings.jsonl"
    return (
        {name: metrics[name] for name in task.metrics},
        seconds,
        findings.read_text().splitlines() if findings.exists() else [],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tasks", nargs="+", help="default: all")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        known = tasks(arguments.data, Path(scratch))
        if not known.keys() >= set(arguments.tasks or ()):
            parser.error(f"the tasks are {', '.join(known)}")
        for name in arguments.tasks or known:
            runs = [
                measure(known[name], seed, Path(scratch, f"{name}-{seed}"))
                for seed in range(arguments.seeds)
            ]
            for metric in known[name].metrics:
                scores = [figures[metric] for figures, _, _ in runs]
                each = ", ".join(f"{score:.5g}" for score in scores)
                print(f"{name} {metric}: mean {statistics.mean(scores):.5g}, seeds {each}")
            findings = [finding for _, _, found in runs for finding in found]
            print(
                f"{name}: slowest {max(seconds for _, seconds, _ in runs):.0f} s, "
                f"doctor's findings {len(findings)}",
                *findings,
                sep="\n  ",
                flush=True,
            )


if __name__ == "__main__":
    main()
