"""Prediction on real inputs, beside Transformers, ONNX Runtime, and pandas with LightGBM.

    python -m benchmarks.predict_speed DATA_FOLDER [--parts text photos table] [--rounds 3]

Every side goes from raw inputs to probabilities in float32, and the sides take turns. A peer gets
texts in the order of their lengths, and the best of several batch sizes. A network's speed does not
depend on its weights, so ours are hardly trained. `--runs` keeps them for the next time.
"""

import argparse
import copy
import functools
import runpy
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import zoo
from benchmarks.quality import ADULT_COLUMNS

_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_TEXTS, _PHOTOS, _REQUESTS = 768, 48, 15
_REST = 0.2  # seconds, for the threads of the side before to stop spinning

# Reading with engine="pyarrow" is no faster.
_LIGHTGBM = """
import sys, lightgbm, numpy, pandas
model, data, output, *categories = sys.argv[1:]
rows = pandas.read_csv(data, dtype=dict.fromkeys(categories, "category"))
high = lightgbm.Booster(model_file=model).predict(rows).astype("float32")
label = numpy.where(high > 0.5, ">50K", "<=50K")
pandas.DataFrame({"label": label, "<=50K": 1 - high, ">50K": high}).to_csv(output, index=False)
"""

Predict = Callable[[Sequence[Any]], Any]


def text(options: argparse.Namespace) -> None:
    import transformers

    data, folder = options.data, options.runs
    run = _trained(
        folder / "bert",
        f"--data={data}/sst2/dev.tsv",
        "--column_names=text,label",
        "--model=bert",
        f"--hparams=pretrained={_MINILM}",
    )
    lines = (data / "sst2/test.tsv").read_text("utf-8").splitlines()
    tokenizer = transformers.AutoTokenizer.from_pretrained(_MINILM)
    encode = functools.partial(
        tokenizer, padding=True, truncation=True, max_length=128, return_tensors="pt"
    )
    network = transformers.AutoModelForSequenceClassification.from_pretrained(_MINILM)
    texts = [line.split("\t")[0] for line in lines[:_TEXTS]]
    _race("MiniLM", run, network, encode, texts, (16, 32, 64), options.rounds)


def photos(options: argparse.Namespace) -> None:
    import transformers
    from PIL import Image

    data, folder = options.data, options.runs
    for path in sorted((data / "clothing_photos/validation").glob("*/*.jpg"))[::8]:
        (folder / "photos" / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / "photos" / path.parent.name)
    run = _trained(folder / "vision", f"--data={folder}/photos", "--model=vision")
    photo = zoo.load(run).head.schema.features[0]
    checkpoint, side = photo.settings.pretrained, photo.settings.image_size
    processor = transformers.AutoImageProcessor.from_pretrained(checkpoint)
    resized = round(processor.size["shortest_edge"] * side / processor.crop_size["height"])
    sizes = {"size": {"shortest_edge": resized}, "crop_size": {"height": side, "width": side}}

    def encode(paths: Sequence[str]) -> Any:
        return processor(list(map(Image.open, paths)), return_tensors="pt", **sizes)

    network = transformers.AutoModelForImageClassification.from_pretrained(checkpoint)
    paths = sorted(map(str, (data / "clothing_photos/test").glob("*/*.jpg")))
    _race(
        "vision",
        run,
        network,
        encode,
        paths[:: len(paths) // _PHOTOS][:_PHOTOS],
        (4, 16),
        options.rounds,
    )


def table(options: argparse.Namespace) -> None:
    import lightgbm
    import pandas as pd

    folder, count = options.runs, options.rows
    names, adult = ADULT_COLUMNS.split(","), options.data / "adult/adult.data"
    flags = f"--data={adult}", f"--column_names={ADULT_COLUMNS}", "--model=dnn_classifier"
    run = _trained(folder / "dnn_classifier", *flags, "--train_steps=1000", formats=())
    rows = pd.read_csv(adult, names=names, skipinitialspace=True)
    is_high, categories = rows.pop("label") == ">50K", list(rows.select_dtypes(exclude="number"))
    training = lightgbm.Dataset(rows.astype(dict.fromkeys(categories, "category")), is_high)
    lightgbm.train({"objective": "binary", "verbose": -1}, training).save_model(folder / "trees")
    rows, random = rows.sample(count, replace=True, random_state=0), np.random.default_rng(0)
    for name, most in (("age", 2), ("fnlwgt", 1000), ("hours-per-week", 2)):
        rows[name] += random.integers(most + 1, size=count)
    rows.to_csv(given := folder / "rows.csv", index=False)
    ours, theirs = folder / "ours.csv", folder / "theirs.csv"
    sides = {
        "zoo": functools.partial(
            _python,
            "-m",
            "zoo.predict",
            f"--model_dir={run}",
            f"--data={given}",
            f"--output={ours}",
        ),
        "pandas with LightGBM": functools.partial(
            _python, "-c", _LIGHTGBM, folder / "trees", given, theirs, *categories
        ),
    }
    for name, seconds in _in_turn(sides, options.rounds).items():
        print(f"| {count:,} rows | {name} | {_spread(seconds, '.2f')} s |", flush=True)
    for path in (ours, theirs):
        assert path.read_bytes().count(b"\n") == 1 + count, path


def _race(
    title: str,
    run: Path,
    network: Any,
    encode: Predict,
    inputs: Sequence[Any],
    batch_sizes: Sequence[int],
    rounds: int,
) -> None:
    import torch
    from torch.utils import mkldnn

    def in_torch(model: Any, batch: Sequence[Any]) -> Any:
        with torch.inference_mode():
            return model(**encode(batch)).logits.softmax(1).tolist()

    # PyTorch multiplies with MKL unless it is asked to, and MKL is slow on some processors.
    converted = copy.deepcopy(network.eval())
    for module in list(converted.modules()):
        for name, layer in module.named_children():
            if isinstance(layer, torch.nn.Linear):
                setattr(module, name, mkldnn.to_mkldnn(layer))
    peers: dict[str, Predict] = {
        "Transformers": functools.partial(in_torch, network),
        "Transformers, `to_mkldnn`": functools.partial(in_torch, converted),
        "ONNX Runtime": runpy.run_path(str(run / "onnx/1/client.py"))["Model"]().predict,
    }
    sides: dict[str, Predict] = {"zoo": zoo.load(run).predict}
    for name, predict in peers.items():
        predict(inputs[:1])
        tried = [functools.partial(_in_batches, predict, size) for size in batch_sizes]
        sides[name] = min(tried, key=lambda one: _seconds(one, inputs[::3]))
    requests = {}
    for name, predict in sides.items():
        time.sleep(_REST)
        twice = [_seconds(predict, [one]) for one in [*inputs[:_REQUESTS]] * 2]
        requests[name] = statistics.median(twice[_REQUESTS:])  # the first pass warms it up
    bulk = _in_turn({name: functools.partial(one, inputs) for name, one in sides.items()}, rounds)
    for name, seconds in bulk.items():
        rate = _spread([len(inputs) / one for one in seconds], ",.1f")
        ratio = statistics.median(seconds) / statistics.median(bulk["zoo"])
        print(
            f"| {title} | {name} | {rate} | {ratio:.2f} | {1e3 * requests[name]:.1f} |", flush=True
        )


def _in_batches(predict: Predict, size: int, inputs: Sequence[Any]) -> list[Any]:
    inputs = sorted(inputs, key=len)
    return [predict(inputs[start : start + size]) for start in range(0, len(inputs), size)]


def _in_turn(sides: Mapping[str, Callable[[], Any]], rounds: int) -> dict[str, list[float]]:
    times: dict[str, list[float]] = {name: [] for name in sides}
    for name in [*sides] * rounds:
        time.sleep(_REST)
        times[name].append(_seconds(sides[name]))
    return times


def _seconds(function: Callable[..., Any], *arguments: Any) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def _spread(values: Sequence[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def _trained(run: Path, *flags: str, formats: Sequence[str] = ("onnx",)) -> Path:
    if not (run / "export").exists():
        _python("-m", "zoo.train", f"--model_dir={run}", "--train_steps=2", *flags)
    for name in (name for name in formats if not (run / name / "1").exists()):
        _python("-m", "zoo.export", f"--model_dir={run}", f"--format={name}")
    return run


def _python(*words: object) -> None:
    done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)


def main() -> None:
    parts = {"text": text, "photos": photos, "table": table}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=Path)
    options = parser.parse_args()
    if set(options.parts) != {"table"}:
        print("| model | side | inputs a second | zoo / side | request, ms |")
    with tempfile.TemporaryDirectory() as scratch:
        options.runs = options.runs or Path(scratch)
        for name in options.parts:
            parts[name](options)


if __name__ == "__main__":
    main()
