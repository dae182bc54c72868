"""SST-2 accuracy of `bert`, beside the same recipe in Hugging Face Transformers.

    python -m benchmarks.sst2_transformers SST2_FOLDER CHECKPOINT [--learning_rate 3e-4] [--seeds 3]

The folder holds train.tsv, dev.tsv and test.tsv, with a sentence and a label on each line. The
recipe is `bert`'s default one. The best epoch is chosen on dev.tsv, and then test.tsv is read once.
The time covers training and both scores. The memory is the peak of the command's processes, so ask
for one side at a time to compare it. `--lora_rank` applies to the zoo alone.
"""

import argparse
import copy
import json
import math
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

_BATCH = 32
_MAX_LENGTH = 128

_Examples = list[tuple[str, int]]


def ours(recipe: argparse.Namespace, seed: int) -> tuple[float, float]:
    """The accuracy on dev.tsv and on test.tsv."""

    def zoo(command: str, *flags: str) -> str:
        words = [sys.executable, "-m", f"zoo.{command}", f"--model_dir={run}", *flags]
        done = subprocess.run([*words, "--column_names=text,label"], capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        return done.stdout

    steps = math.ceil(len(_read(recipe.data / "train.tsv")) / _BATCH)
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run")
        zoo(
            "train",
            "--model=bert",
            f"--data={recipe.data}/train.tsv",
            f"--eval_data={recipe.data}/dev.tsv",
            f"--hparams=pretrained={recipe.checkpoint},learning_rate={recipe.learning_rate}",
            f"--hparams=lora_rank={recipe.lora_rank}",
            f"--train_steps={recipe.epochs * steps}",
            f"--eval_every={steps}",
            f"--seed={seed}",
        )
        evaluations = json.loads((run / "metrics.json").read_text())["evaluations"]
        test = json.loads(zoo("evaluate", f"--data={recipe.data}/test.tsv", "--json"))
    return max(one["accuracy"] for one in evaluations), test["accuracy"]


def theirs(recipe: argparse.Namespace, seed: int) -> tuple[float, float]:
    import torch
    import transformers

    torch.manual_seed(seed)
    tokenizer = transformers.AutoTokenizer.from_pretrained(recipe.checkpoint)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(recipe.checkpoint)

    def parts(examples: _Examples, size: int) -> Any:
        """Sentences of like length go together, which changes nothing but the padding."""
        examples = sorted(examples, key=lambda example: len(example[0]))
        for start in range(0, len(examples), size):
            texts, labels = zip(*examples[start : start + size], strict=True)
            inputs = tokenizer(
                texts, padding=True, truncation=True, max_length=_MAX_LENGTH, return_tensors="pt"
            )
            yield model(**inputs).logits, torch.tensor(labels)

    def accuracy(name: str) -> float:
        examples = _read(recipe.data / name)
        model.eval()
        with torch.no_grad():
            hits = sum(int((x.argmax(1) == labels).sum()) for x, labels in parts(examples, 64))
        return hits / len(examples)

    training = _read(recipe.data / "train.tsv")
    steps = recipe.epochs * math.ceil(len(training) / _BATCH)
    groups = [
        {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": 0.01},
        {"params": [p for p in model.parameters() if p.ndim == 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, recipe.learning_rate, eps=1e-6, fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
    best, best_weights = 0.0, {}
    for _ in range(recipe.epochs):
        model.train()
        for batch in torch.randperm(len(training)).split(_BATCH):
            for logits, labels in parts([training[index] for index in batch], _BATCH // 2):
                loss = torch.nn.functional.cross_entropy(logits, labels, reduction="sum")
                (loss / len(batch)).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        if (score := accuracy("dev.tsv")) > best:
            best, best_weights = score, copy.deepcopy(model.state_dict())
    model.load_state_dict(best_weights)
    return best, accuracy("test.tsv")


def _read(path: Path) -> _Examples:
    rows = (line.split("\t") for line in path.read_text("utf-8").splitlines())
    return [(text, int(label)) for text, label in rows]


def main() -> None:
    sides = {"zoo": ours, "transformers": theirs}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("checkpoint")
    parser.add_argument("--learning_rate", type=float, default=1e-4)
    parser.add_argument("--lora_rank", type=int, default=0)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--sides", nargs="+", choices=sides, default=list(sides))
    recipe = parser.parse_args()
    for side in recipe.sides:
        start = time.monotonic()
        scores = [sides[side](recipe, seed) for seed in range(recipe.seeds)]
        seconds = (time.monotonic() - start) / recipe.seeds
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        peak = max(usage.ru_maxrss for usage in usages) * 1024
        print(f"{side:<12} {seconds:,.0f} s for each seed, {peak / 1e9:.2f} GB")
        for name, values in zip(("dev", "test"), zip(*scores, strict=True), strict=True):
            each = ", ".join(f"{100 * value:.2f}" for value in values)
            print(f"{side:<12} {name:<4} {100 * statistics.mean(values):.2f}%  seeds {each}")


if __name__ == "__main__":
    main()
