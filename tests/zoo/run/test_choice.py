import json
import logging
import os
import subprocess
import sys

import pytest

from input_fns.sources.forms import Form
from input_fns.sources.source import ReaderOptions
from tests import made_up
from tests.commands import ROOT, refusal, zoo
from zoo import api, models
from zoo.run import choice

PROSE = "this is review number {} of a thing that I bought, and I liked it"
TAGGED = "Ada B-PER\nran O\nhome O\n\nOslo B-LOC\nis O\ncold O\n\n"


def rows(**columns):
    return [{name: make(n) for name, make in columns.items()} for n in range(40)]


def label(n):
    return "ab"[n % 2]


def chosen(data, hparams=(), model_dir=None, donor=None, **options):
    options = ReaderOptions(**options)
    given = dict.fromkeys(hparams)
    return choice.choose_model(api.as_data(data, options), options, given, model_dir, donor)


ROWS = {
    "numbers and categories": ("tabular", made_up.table(40)),
    "a name among them": (
        "tabular",
        rows(name="Doe, Ms. Jo {}".format, age=lambda n: n % 7, label=label),
    ),
    "long names of categories": (
        "tabular",
        rows(job=lambda n: f"head of unit {n % 3}", age=lambda n: n % 7, label=label),
    ),
    "vectors": ("tabular", rows(vector=lambda n: [n, 1.5, 2], label=label)),
    "a short text and an id": ("swem", rows(id=int, title="buy {} cats".format, label=label)),
    "single words": ("swem", rows(surname="Smith{}".format, label=label)),
    "prose among numbers": ("tabular", rows(review=PROSE.format, age=lambda n: n % 7, label=label)),
    "a pair": ("swem", made_up.pairs(40)),
    "tokens with one label": ("swem", rows(tokens=lambda n: ["a", "b", str(n)], label=label)),
    "sequences": ("gru_classifier", made_up.sequences(40)),
    "uneven lists": ("gru_classifier", rows(beats=lambda n: [1.5] * (1 + n % 3), label=label)),
    "tags": ("tagger", rows(tokens=lambda n: ["Ada", str(n)], ner_tags=lambda n: [1, 0])),
    "texts alone": ("lm", rows(id=int, body=PROSE.format)),
}


@pytest.mark.parametrize("case", ROWS)
def test_rows_get_the_model_for_their_columns_in_a_file_or_in_memory(case, tmp_path):
    expected, data = ROWS[case]
    assert chosen(data) == expected
    assert chosen(made_up.write_json_lines(tmp_path / "rows.jsonl", data)) == expected


FILES = {
    "columns of tags": ("tagger", "a.txt", TAGGED),
    "parts of speech": ("tagger", "a.txt", "the\tDET\ncat\tNOUN\nsat\tVERB\n\n" * 9),
    "numbered sentences": (
        "tagger",
        "a.csv",
        "sentence_id,word,tag\n1,Ada,B-PER\n1,ran,O\n2,x,O\n",
    ),
    "paragraphs": ("lm", "a.txt", "It rained, and so on.\nThen, well, it stopped.\nYes\n\n" * 9),
    "notes": ("lm", "notes/a.md", "# Rain\n\nIt rained all day long.\n"),
    "a table named as text": ("tabular", "a.txt", "x\tlabel\n" + "1.5\ta\n2\tb\n" * 9),
    "blood groups": ("tabular", "a.csv", "x,label\r\r\n" + "1,O\r\r\n2,B\r\r\n" * 9),
    "blank lines in a table": (
        "tabular",
        "a.tsv",
        "x\tlabel\n" + "p\tO\nq\tB\nr\tO\n\n" * 9,
    ),
    "listed images": ("vision", "a.csv", "file,label\ncat.jpg,a\ndog.jpg,b\n"),
    "names of absent images": ("tabular", "a.csv", "logo,x,label\na.png,1,a\nb.png,2,b\n"),
    "photos": ("vision", "pets/cat/1.JPG", ""),
    "IDX": ("mnist_cnn", "digits/train-images-idx3-ubyte.gz", ""),
}


@pytest.mark.parametrize("case", FILES)
def test_files_get_the_model_for_their_form(case, tmp_path):
    expected, name, content = FILES[case]
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text(content)
    assert chosen(tmp_path / name.split("/")[0]) == expected


def test_a_plot_beside_a_table_does_not_make_it_images_and_is_not_warned_of_twice(tmp_path, caplog):
    made_up.write_rows(tmp_path / "rows.csv", made_up.table(40))
    (tmp_path / "plot.png").touch()
    with caplog.at_level(logging.INFO):
        chosen(tmp_path)
    reason = "the data holds a table of numbers and categories"
    assert caplog.messages == [f"Using --model=tabular, since {reason}."]


@pytest.mark.parametrize("form", Form)
def test_each_form_has_one_default_model_which_takes_it(form):
    (name,) = [name for name in models.names() if form.value in models.get(name).default_for]
    assert models.default_for(form) == name
    tuners = [name for name in models.names() if form.value in models.get(name).fine_tunes_on]
    assert sorted(tuners) == sorted(models.fine_tuners_for(form))
    if form in choice._KINDS:  # the others are told by a flag
        assert all(choice._takes(models.get(one), form, ReaderOptions()) for one in (name, *tuners))


@pytest.mark.parametrize(
    ("sample", "plain", "pretrained"),
    [
        ("digits", "mnist_cnn", "vision"),
        ("wine", "tabular", None),
        ("phrases", "swem", "bert"),
        ("prose", "lm", "bert_mlm"),
        ("entities", "tagger", "tagger"),
    ],
)
def test_pretrained_implies_a_model_that_takes_it(sample, plain, pretrained):
    assert chosen(f"sample:{sample}") == plain
    if pretrained:
        assert chosen(f"sample:{sample}", ["pretrained"]) == pretrained
    else:
        with pytest.raises(ValueError, match="no model for that starts from a pretrained one"):
            chosen(f"sample:{sample}", ["pretrained"])


def test_labels_that_flags_name_are_no_inputs():
    data = rows(title="buy {} cats".format, price=lambda n: n % 7, kind=label)
    assert chosen(data, label_column="kind") == "tabular"
    assert chosen(data, label_columns=("kind", "price")) == "swem"
    sets = rows(tokens=lambda n: ["a", str(n)], labels=lambda n: ["joy", "fear"])
    assert chosen(sets, task="multilabel") == "swem"


def test_flags_that_name_a_text_are_heeded():
    data = ROWS["a name among them"][1]
    assert chosen(data, text_column="name") == "swem"
    assert chosen(data, column_types={"name": "text"}) == "tabular"
    assert chosen(ROWS["prose among numbers"][1], ignore_columns=("age",)) == "swem"
    assert chosen(ROWS["prose among numbers"][1], weight_column="age") == "swem"
    assert chosen(ROWS["prose among numbers"][1], ["pretrained"]) == "tabular"


def test_a_run_keeps_its_model_and_a_warm_start_follows_its_donor(tmp_path):
    def run_of(model):
        config = {"format_version": 2, "model": model, "user_module": None}
        (tmp_path / "config.json").write_text(json.dumps(config))
        return str(tmp_path)

    assert chosen("sample:phrases", model_dir=run_of("gru_classifier")) == "gru_classifier"
    assert chosen("sample:phrases", donor=run_of("gru_classifier")) == "gru_classifier"
    assert chosen("sample:phrases", donor=run_of("bert_mlm")) == "bert"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "review,mood\n" + f'"{PROSE}",glad\n"bad",sad\n' * 9, "--label_column=mood"),
        ("a.txt", "x,y,label\n1,2,a\n3,4,b,5,6\n7\n8,9,a\n", "line 3"),
        ("a.data", "1,2,a\n3,4,b\n" * 9, "--column_names"),
        ("a.txt", TAGGED * 9 + "two words O\n", "has 3 columns where other lines have 2"),
        ("a.jsonl", '{"x": 1, "label": "a"}\n{"x": \n', "line 2"),
        ("a.csv", "", "has no rows"),
        ("a.zip", "PK\x03\x04", "cannot be unpacked"),
    ],
)
def test_bad_data_gets_the_error_of_its_own_reader(name, content, cause, tmp_path):
    (tmp_path / name).write_text(content)
    assert cause in refusal("train", data=tmp_path / name, model_dir=tmp_path / "run")


def test_a_pipe_is_not_used_up(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "name a --model" in refusal("train", data=tmp_path / "pipe")


def test_the_same_command_again_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = {"data": "sample:wine", "hparams_set": "tiny", "train_steps": 2}
    assert "Using --model=tabular, since" in zoo("train", **flags).err
    assert "has already reached step 2" in zoo("train", **flags).err


def test_the_cpu_is_set_up_as_for_the_model_to_come_without_tensorflow(tmp_path):
    (tmp_path / "cat").mkdir()
    (tmp_path / "cat" / "1.png").touch()
    script = f"""
import os, sys, zoo
from zoo import train
zoo.fit
for data in ({str(tmp_path)!r}, "sample:digits", "sample:wine"):
    values = train.train_flags.define()
    train.command.parse_keywords("train", values, dict(data=data))
    train._check(values)
    print(os.environ.get("TF_ENABLE_ONEDNN_OPTS"), "tensorflow" in sys.modules)
"""
    env = {"PYTHONPATH": str(ROOT), "ZOO_KERNELS": "0"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert printed.splitlines() == ["None False", "None False", "0 False"]


def test_a_model_that_the_program_has_registered_is_asked_for_only_with_a_module(monkeypatch):
    monkeypatch.setattr(models, "_users_own", {"mine": None})
    arguments = ("sample:wine", ReaderOptions(), (), None, None)
    assert choice.choose_model(*arguments) == "tabular"
    with pytest.raises(ValueError, match="--model=mine"):
        choice.choose_model(*arguments, "mine.py")
