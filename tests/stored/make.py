"""Stores small runs of today's format: python -m tests.stored.make. Never remake an older one."""

import json
import os
import tarfile
import tempfile
from pathlib import Path

from zoo import runtime

# By folder: the training flags, and the data to score.
RUNS = {
    "images": (["--model=mnist_cnn", "--hparams=filters=[2,2],hidden=[8]"], "sample:digits"),
    "table": (["--model=dnn_classifier", "--hparams=hidden=[4],embedding_size=2"], "table.jsonl"),
    "pairs": (["--model=swem", "--hparams=hidden=[4],embedding_size=4"], "pairs.jsonl"),
    "sequences": (["--model=gru_classifier", "--hparams=units=[3],hidden=[4]"], "sequences.jsonl"),
    "text": (
        ["--model=gru_classifier", "--hparams=units=[3],hidden=[4],embedding_size=2,affix_size=1"],
        "sample:phrases",
    ),
}


def main():
    runtime.import_tensorflow()
    from tests import made_up
    from tests.commands import evaluate, zoo
    from zoo.run.folder import FORMAT_VERSION

    target = Path(__file__).resolve().with_name(f"format{FORMAT_VERSION}.tar.xz")
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(target, "x:xz") as archive:
        os.chdir(scratch)
        for make in (made_up.table, made_up.pairs, made_up.sequences):
            made_up.write_json_lines(Path(f"{make.__name__}.jsonl"), make(60))
        answers = {}
        for name, (flags, data) in RUNS.items():
            zoo("train", *flags, data=data, train_steps=10, model_dir=name)
            answers[name] = {
                "flags": flags,
                "data": data,
                "loss": evaluate(name, data)["loss"],
                "first": zoo("predict", model_dir=name, data=data).json_lines()[0],
            }
        Path("answers.json").write_text(json.dumps(answers))
        for path in sorted(Path().rglob("*")):
            # Event files are named after the machine, and the report is made anew.
            if path.is_file() and not path.name.startswith(("events.out", "report.html")):
                archive.add(path)


if __name__ == "__main__":
    main()
