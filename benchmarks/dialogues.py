"""Spearman's correlation with people's ratings: `adem` out of fold, its encoder's cosine, and BLEU.

python -m benchmarks.dialogues DATA_FOLDER/dialogue_ratings [--seeds 3]
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import sacrebleu
from scipy.stats import spearmanr

from benchmarks.quality import zoo
from benchmarks.search import timed

_SETS = {"usr_topical_chat": "overall", "grade_convai2": "score"}
_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def write(path: Path, rows: list[dict[str, Any]]) -> Path:
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def cosines(rows: list[dict[str, Any]], scratch: Path) -> np.ndarray:
    """Of the response and the reference, by a `bert` that has learnt nothing."""
    run = scratch / "encoder"
    untrained = [f"--hparams=pretrained={_ENCODER},learning_rate=0", "--train_steps=1"]
    timed("train", ["--model=bert", "--data=sample:phrases", *untrained], run)
    vectors = []
    for name in ("response", "reference"):
        texts = write(scratch / "texts.jsonl", [{"text": row[name]} for row in rows])
        flags = [f"--model_dir={run}", f"--data={texts}", "--embed"]
        printed = zoo("predict", flags, scratch / "cache")
        vectors.append([json.loads(line)["embedding"] for line in printed.splitlines()])
    return np.asarray(np.sum(np.array(vectors[0]) * vectors[1], axis=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ratings", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name, label in _SETS.items():
            lines = (arguments.ratings / f"{name}.jsonl").read_text().splitlines()
            rows = [json.loads(line) for line in lines]
            rows = [r for r in rows if label == "score" or r["response"] != r["reference"]]
            true, data = [row[label] for row in rows], write(Path(folder, f"{name}.jsonl"), rows)
            flags = ["--model=adem", f"--data={data}", f"--label_column={label}"]
            flags += ["--group_column=dialogue", "--folds=5"]
            scores, times = [], []
            for seed in range(arguments.seeds):
                run = Path(folder, f"{name}-{seed}")
                times.append(timed("train", [*flags, f"--seed={seed}"], run))
                said = (run / "out_of_fold.jsonl").read_text().splitlines()
                scores.append(spearmanr([json.loads(one)["value"] for one in said], true)[0])
            bleu = [sacrebleu.sentence_bleu(r["response"], [r["reference"]]).score for r in rows]
            print(
                f"{name}: adem {statistics.mean(scores):.3f} (seeds {np.round(scores, 3)}, slowest "
                f"{max(times):.0f} s), cosine {spearmanr(cosines(rows, Path(folder)), true)[0]:.3f}"
                f", BLEU {spearmanr(bleu, true)[0]:.3f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
