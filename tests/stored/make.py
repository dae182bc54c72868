"""Stores runs of today's format: python -m tests.stored.make NAME [RUN...]. Never remake one."""

import contextlib
import io
import json
import os
import signal
import socket
import sys
import tarfile
import tempfile
from pathlib import Path

import zoo.__main__

STEPS, STOPPED_AT = 10, 5

_ENCODER = "layers=1,hidden_size=8,heads=2,vocab_size=80,max_length=24,learning_rate=0.01"
_AGENT = "hidden=[4],environments=2,round_steps=8,episode_limit=12,validation_episodes=2"
_WORDS = "embedding_size=2,vocab_size=60"
# By folder: the model, its hparams, and the data to train on and to score.
RUNS = {
    "images": ("mnist_cnn", "filters=[2,2],hidden=[8]", "sample:digits"),
    "table": ("dnn_classifier", "hidden=[4],embedding_size=2", "table.csv"),
    "pairs": ("swem", "hidden=[4],embedding_size=4", "pairs.jsonl"),
    "sequences": ("gru_classifier", "units=[3],hidden=[4]", "sequences.jsonl"),
    "text": ("gru_classifier", f"units=[3],hidden=[4],affix_size=1,{_WORDS}", "sample:phrases"),
    "bert": ("bert", _ENCODER, "pairs.jsonl"),
    "bert-pretrained": ("bert", "pretrained=checkpoint,learning_rate=0.01", "sample:phrases"),
    "bert_mlm": ("bert_mlm", _ENCODER, "prose.txt"),
    "tagger": ("tagger", f"units=[3],character_size=2,character_filters=2,{_WORDS}", "tags.conll"),
    "tagger-bert": ("tagger", "encoder=bert,pretrained=checkpoint", "sample:entities"),
    "lm": ("lm", f"layers=1,hidden_size=4,max_length=8,warmup_steps=0,{_WORDS}", "prose.txt"),
    "lm-transformer": (
        "lm",
        "architecture=transformer,level=char,layers=1,hidden_size=4,heads=2,warmup_steps=0",
        "prose.txt",
    ),
    "photos": ("vision", "pretrained=dinov2,learning_rate=0.01", "sample:digits"),
    "roberta-lora": ("bert", "pretrained=roberta,lora_rank=2,learning_rate=0.01", "pairs.jsonl"),
    "tagger-frozen": ("tagger", "pretrained=xlm-roberta,tune_blocks=0", "sample:entities"),
    "lm-gpt2": ("lm", "pretrained=gpt2,learning_rate=0.01", "prose.txt"),
    "own": ("stored_own", "learning_rate=0.1", "60"),
    "several": ("dnn_classifier", "hidden=[4],embedding_size=2", "parcels.jsonl"),
    "reviews": (
        "tabular",
        "members=2,hidden=[4],text_size=2,decision_threshold=f1",
        "reviews.jsonl",
    ),
    "spans": ("tagger", f"units=[3],character_size=2,character_filters=2,{_WORDS}", "spans.jsonl"),
    "trees": (
        "parser",
        f"units=[3],character_size=2,character_filters=2,arc_size=2,relation_size=2,{_WORDS}",
        "sample:trees",
    ),
    "inflections": (
        "seq2seq",
        "embedding_size=2,units=[3],decoder_units=4,attention_size=2",
        "sample:inflections",
    ),
    "inflections-t5": ("seq2seq", "pretrained=t5Seq2SeqLM,max_length=8", "sample:inflections"),
    "friends": ("gcn", "hidden=[4],agreement=true,agreement_size=2", "sample:friends"),
    "drawings": ("infogan", "filters=2,hidden_size=4,noise_size=2", "sample:digits"),
    "dialogues": ("adem", "pretrained=roberta", "sample:dialogues"),
    "replay": (
        "dqn",
        f"{_AGENT},round_updates=3,warmup_environment_steps=0,memory_size=40,noisy_layers=true",
        "gym:CartPole-v1",
    ),
    "rollouts": ("ppo", f"{_AGENT},round_epochs=2,batch_size=8", "gym:Pendulum-v1"),
    "gradient": ("reinforce", f"{_AGENT},batch_size=16", "gym:Blackjack-v1"),
    "dagger": ("imitation", f"{_AGENT},round_updates=3", "gym:CartPole-v1"),
    **dict.fromkeys(("folds", "limited", "study"), ("dnn_classifier", "hidden=[4]", "table.csv")),
}
# A step does not say where these stop, so only the finished ones are stored.
COMMANDS = {"folds": "train", "limited": "train", "study": "search"}
_MORE_FLAGS = {
    "several": ["--label_columns=kind,price (€),marks"],
    "reviews": ["--time_column=seen"],
    "dagger": ["--expert=replay"],
    "folds": ["--folds=2"],
    "limited": ["--time_limit=0.01"],
    "study": ["--trials=2", "--processes=1"],
}

_OWN_MODEL = """
import tensorflow as tf
import zoo

def input_fn(count):
    x = tf.random.stateless_normal([int(count), 2], [1, 2])
    return tf.data.Dataset.from_tensor_slices(({"x": x}, x[:, 0] - x[:, 1]))

def model_fn(features, labels, mode, params):
    weights = tf.compat.v1.get_variable("weights", initializer=[[0.0], [0.0]])
    y = (features["x"] @ weights)[:, 0]
    loss = None if labels is None else tf.reduce_mean((y - labels) ** 2)
    return zoo.make_spec(mode, params["hparams"], predictions={"y": y}, loss=loss)

zoo.register("stored_own", model_fn, input_fn)
"""


def write_data():
    from tests import checkpoints, made_up, random_checkpoints

    rows = made_up.table(60)
    for day, row in enumerate(rows):
        row["seen"] = f"2024-0{1 + day % 9}-{10 + day % 18}"
    made_up.write_rows("table.csv", rows)
    for make in (made_up.pairs, made_up.sequences, made_up.parcels, made_up.reviews):
        made_up.write_json_lines(Path(f"{make.__name__}.jsonl"), make(60))
    texts = [row["second"] for row in made_up.pairs(200)]
    Path("prose.txt").write_text("\n".join(texts) + "\n")
    tags = {"cats": "N B-PET", "dogs": "N B-PET", "birds": "N B-WILD", "fish": "N B-WILD"}
    sentences = ("".join(f"{w} {tags.get(w, 'X O')}\n" for w in text.split()) for text in texts)
    Path("tags.conll").write_text("\n".join(sentences))
    spans = [{"text": text, "label": [[0, text.index(" "), "FIRST"]]} for text in texts]
    made_up.write_json_lines(Path("spans.jsonl"), spans)
    Path("own.py").write_text(_OWN_MODEL)
    checkpoints.made_up(Path("checkpoint"))
    for kind in ("dinov2", "roberta", "xlm-roberta", "gpt2"):
        random_checkpoints.save(kind, Path())
    random_checkpoints.save("t5", Path(), "Seq2SeqLM")


class _StopsAtEvaluation(io.StringIO):
    def write(self, text):
        if "evaluation" in text and f"step {STOPPED_AT}" in text.lower():
            signal.raise_signal(signal.SIGINT)
        return super().write(text)


def main_figure(metrics):
    """An agent has no loss."""
    return metrics.get("loss", metrics.get("mean_return"))


def train_until_stopped(flags):
    with contextlib.redirect_stderr(_StopsAtEvaluation()) as err:
        assert zoo.__main__.main(["train", *flags]) == 130, err.getvalue()
    assert f"saved at step {STOPPED_AT};" in err.getvalue(), err.getvalue()


def main(name, *chosen):
    zoo.__main__.main([])  # imports TensorFlow as the commands do
    from tests.commands import evaluate
    from tests.commands import zoo as command

    target = Path(__file__).resolve().with_name(f"{name}.tar.xz")
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(target, "x:xz") as archive:
        os.chdir(scratch)
        write_data()
        answers = {}
        for run in chosen or RUNS:
            model, hparams, data = RUNS[run]
            module = {"user_module": "own.py"} if run == "own" else {}
            flags = [f"--model={model}", f"--hparams={hparams}", f"--eval_every={STOPPED_AT}"]
            flags += [f"--{flag}={value}" for flag, value in module.items()]
            flags += _MORE_FLAGS.get(run, [])
            whole = [*flags, f"--data={data}", f"--train_steps={STEPS}"]
            command(COMMANDS.get(run, "train"), *whole, model_dir=run)
            if run not in COMMANDS:
                train_until_stopped([*whole, f"--model_dir={run}-unfinished"])
            answers[run] = {
                "flags": flags,
                "data": data,
                "loss": main_figure(evaluate(run, data, **module)),
                "first": command("predict", model_dir=run, data=data, **module).json_lines()[0],
            }
        Path("answers.json").write_text(json.dumps(answers))
        for path in sorted(Path().rglob("*")):
            # Event files are named after the machine, and the report is made anew.
            is_left_out = path.name.startswith(("events.out", "report.html"))
            if path.name == "journal.log":
                path.write_text(
                    path.read_text().replace(json.dumps(socket.gethostname()), '"host"')
                )
            if path.is_file() and not is_left_out and path.suffix != ".pyc":
                archive.add(path)


if __name__ == "__main__":
    main(*sys.argv[1:])
