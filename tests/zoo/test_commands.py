import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest
import yaml
from PIL import Image

from tests import commands, made_up
from tests.commands import evaluate, read_json, refusal, zoo
from zoo import models
from zoo.__main__ import COMMANDS


@pytest.mark.slow
def test_the_first_run_is_quiet_names_its_sample_and_ends_with_a_command_that_works(tmp_path):
    here = {"cwd": tmp_path}
    trained = commands.finish(commands.start("train", popen=here, model="mnist_cnn"))
    assert trained.status == 0, trained.err
    assert "tfds:mnist" in trained.err.splitlines()[0]
    assert "sklearn-digits instead" in trained.err.splitlines()[1]
    assert not re.search(r"WARNING|deprecat|oneDNN|\.cc:|\.py:|\r|\x1b", trained.err)
    run = tmp_path / "runs" / "mnist_cnn-sklearn-digits"
    assert read_json(run, "config.json")["data"]["name"] == "sklearn-digits"
    assert read_json(run, "metrics.json")["best"]["accuracy"] > 0.95
    assert (run / "report.html").exists()

    *_, module, model_dir, data = shlex.split(trained.out.splitlines()[-1])
    flags = dict(flag.removeprefix("--").split("=") for flag in (model_dir, data))
    predicted = commands.finish(commands.start(module.removeprefix("zoo."), popen=here, **flags))
    assert predicted.err == ""
    assert {line["label"] for line in predicted.json_lines()} == set("0123456789")


@pytest.mark.slow
def test_a_machine_with_one_thread_is_not_told_that_its_input_starves_it(tmp_path):
    flags = {"model": "gru_classifier", "train_steps": 40, "model_dir": tmp_path}
    trained = commands.finish(commands.start("train", env={"TF_NUM_INTEROP_THREADS": "1"}, **flags))
    assert trained.status == 0, trained.err
    lines = map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines())
    assert (
        np.median(
            [line["speed/input_wait_share"] for line in lines if "speed/input_wait_share" in line]
        )
        < 0.6
    )


def test_an_explicit_tfds_set_never_falls_back(tmp_path):
    flags = {"model": "mnist_cnn", "model_dir": tmp_path / "run", "tfds_data_dir": tmp_path}
    assert "ZOO_OFFLINE" in refusal("train", **flags, data="tfds:mnist")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_answers_without_tensorflow(command):
    script = (
        "import sys; sys.modules['tensorflow'] = None; from zoo.__main__ import main; "
        f"sys.exit(main('{command} --help'.split()))"
    )
    shown = subprocess.run(
        [sys.executable, "-c", script], cwd=commands.ROOT, capture_output=True, text=True
    )
    assert shown.returncode == 0, shown.stderr
    own = {"": "mnist_cnn", "run": "--monitor", "compare": "--metric"}
    assert own.get(command, "--model_dir") in shown.stdout


def test_zoo_alone_lists_commands_models_and_sets():
    listed = zoo("").out
    assert all(name in listed for name in [*COMMANDS, *models.names(), "tiny"])


@pytest.mark.parametrize(
    "words, nearest",
    [
        ("trian", "'train'"),
        ("train --model=mnist-cnn", "'mnist_cnn'"),
        ("train --model=swem --train_step=5", "--train_steps"),
        ("train --model=swem --hparams=learning_rat=1", "'learning_rate'"),
        ("train --model=swem --hparams=optimizer=adamm", "'adam'"),
        ("train --model=swem --hparams=lr=1", "'learning_rate'"),
        ("train --model=swem --batch_size=8", "--hparams=batch_size="),
        ("train --model=swem --hparams=epochs=3", "--epochs="),
        ("train --model=gru_classifier --hparams=batch_size=1", "batch_norm=false"),
        ("train --model=swem --hparams_set=tinny", "'tiny'"),
        ("train --model=swem --data={tmp}/row.csv", "rows.csv"),
        ("train --model=swem --flagfile={tmp}/none.txt", "none.txt"),
        ("train --model=swem --train_steps=0", "train_steps"),
        ("train --model=swem --train_steps=5 --epochs=1", "only one"),
        ("train --model=swem a.csv", "--flag=value"),
        ("train --model=swem --best_metric=acuracy --model_dir={tmp}/new", "'accuracy'"),
        ("train", "--data is required, or a --model"),
        ("predict --model_dir={tmp}", "--data is required"),
        ("export --model_dir={tmp}/runs/swen", "runs/swem"),
        ("report --model_dir={tmp}/runs", "runs/swem"),
    ],
)
def test_a_wrong_name_gets_one_line_with_the_nearest_right_one(words, nearest, tmp_path):
    (tmp_path / "rows.csv").touch()
    (tmp_path / "runs" / "swem").mkdir(parents=True)
    (tmp_path / "runs" / "swem" / "config.json").touch()
    assert nearest in refusal(*(word.format(tmp=tmp_path) for word in words.split()))


def test_printed_hparams_read_back_and_a_flagfile_works(tmp_path):
    (tmp_path / "flags").write_text("--model=swem\n--hparams=hidden=[3,2],l2=1e-5\n")
    printed = zoo("train", "--print_hparams", flagfile=tmp_path / "flags").out
    assert yaml.safe_load(printed).items() >= {"l2": 1e-5, "pooling": "both"}.items()
    (tmp_path / "hparams.yaml").write_text(printed)
    again = zoo("train", "--print_hparams", model="swem", hparams=tmp_path / "hparams.yaml")
    assert again.out == printed


def test_a_folder_of_photos_trains_and_each_photo_gets_its_label(tmp_path):
    random = np.random.default_rng(0)
    for label, colour in (("réd", (200, 30, 30)), ("blue", (30, 30, 200))):
        (tmp_path / "photos" / label).mkdir(parents=True)
        for index, suffix in enumerate(["png", "JPG", "gif", "bmp"] * 3):
            pixels = random.normal(colour, 20, (20 + index, 90, 3)).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(tmp_path / "photos" / label / f"{index}.{suffix}")
    flags = {"data": tmp_path / "photos", "model_dir": tmp_path / "run"}
    hparams = "batch_size=8,augment=true,flip=true"
    zoo("train", **flags, model="mnist_cnn", hparams_set="tiny", hparams=hparams, train_steps=50)
    predictions = zoo("predict", **flags).json_lines()
    assert len(predictions) == 24
    assert all(f"/{one['label']}/" in one["id"] for one in predictions)


@pytest.fixture(scope="module")
def table_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("table")
    rows = [{"ref": f"r{i}", **row} for i, row in enumerate(made_up.table(400, noise=0.5))]
    data = made_up.write_rows(folder / "rows.csv", rows)
    zoo("train", model="dnn_classifier", data=data, id_column="ref", model_dir=folder / "run")
    return folder / "run"


@pytest.mark.xdist_group("table_run")
class TestWithATrainedTable:
    def test_odd_rows_get_predictions_in_order_with_their_ids(self, table_run, tmp_path):
        data = tmp_path / "new.csv"
        data.write_text("COLOUR,ref,weight (kg),size\nmauve,a,,3\n,b,1e30,-3\n,c,,\n")
        predictions = zoo("predict", model_dir=table_run, data=data).json_lines()
        assert [one["id"] for one in predictions] == ["a", "b", "c"]
        assert [one["label"] for one in predictions[:2]] == ["high", "low"]
        assert sum(predictions[2]["probabilities"].values()) == pytest.approx(1)

    def test_predict_reads_stdin(self, table_run):
        row = {"ref": "x", "size": 3, "weight (kg)": None, "colour": "red"}
        process = commands.start("predict", model_dir=table_run, data="-")
        (prediction,) = commands.finish(process, json.dumps(row) + "\n").json_lines()
        assert (prediction["id"], prediction["label"]) == ("x", "high")

    def test_evaluation_agrees_with_scikit_learn_and_an_unseen_label_is_wrong(
        self, table_run, tmp_path
    ):
        from sklearn import metrics

        rows = made_up.table(300, seed=1, noise=0.5)
        for row in rows[:7]:
            row["label"] = "hihg"
        flags = {"model_dir": table_run, "data": made_up.write_rows(tmp_path / "test.csv", rows)}
        result = zoo("evaluate", "--json", **flags)
        assert "'hihg' was never seen in training, so its examples (7)" in result.err
        assert "nearest known label is 'high'" in result.err

        (ours,) = result.json_lines()
        true = [row["label"] for row in rows]
        predicted = [one["label"] for one in zoo("predict", **flags).json_lines()]
        theirs = metrics.classification_report(true, predicted, output_dict=True, zero_division=0)
        assert ours["accuracy"] == pytest.approx(theirs["accuracy"])
        assert ours["macro_f1"] == pytest.approx(theirs["macro avg"]["f1-score"])
        for label, scores in ours["per_class"].items():
            assert list(scores.values()) == pytest.approx(list(theirs[label].values()))
        matrix = metrics.confusion_matrix(true, predicted, labels=["high", "low", "hihg"])
        assert ours["confusion_matrix"]["counts"] == matrix.tolist()
        assert f"{ours['auc']:.4f}" in zoo("evaluate", **flags).out
        assert evaluate(**flags, label_map="hihg=high")["per_class"].keys() == {"high", "low"}

    def test_rows_that_are_left_out_are_reported_every_time(self, table_run, tmp_path):
        rows = made_up.table(20, seed=2)
        rows[3]["label"] = ""
        flags = {"model_dir": table_run, "data": made_up.write_rows(tmp_path / "gap.csv", rows)}
        first, cached = zoo("evaluate", **flags), zoo("evaluate", **flags)
        assert "no label" in first.err
        assert cached.err == first.err

    def test_the_suggested_label_map_corrects_a_wrong_one(self, table_run, tmp_path):
        data = made_up.write_rows(tmp_path / "short.csv", made_up.table(20, 2, ("L", "H")))
        line = refusal("evaluate", model_dir=table_run, data=data, label_map="L=lo,H=hig")
        assert line.endswith("--label_map=L=low,H=high")

    def test_rows_that_were_trained_on_are_counted(self, table_run):
        result = zoo("evaluate", model_dir=table_run, data=table_run.parent / "rows.csv")
        trained = read_json(table_run, "config.json")["schema"]["examples"]
        assert f"{trained} of its 400 examples also occur in the training data" in result.err

    def test_export_adds_a_numbered_version_that_says_how_to_call_it(self, table_run, tmp_path):
        flags = {"model_dir": table_run, "export_dir": tmp_path}
        assert zoo("export", **flags).out == f"{tmp_path}/1\n"
        assert zoo("export", **flags, weights="raw", checkpoint="latest").out == f"{tmp_path}/2\n"
        assert sorted(path.name for path in tmp_path.iterdir()) == ["1", "2"]
        described = read_json(tmp_path, "2/assets.extra/zoo.json")
        assert (described["weights"], described["step"]) == ("raw", 300)
        weight = {"dtype": "float32", "shape": [None], "column": "weight (kg)", "missing": "NaN"}
        assert described["inputs"]["weight_kg"] == weight

    def test_the_reports_mistakes_are_real_and_most_confident_first(self, table_run, tmp_path):
        mistakes = read_json(table_run, "mistakes.json")
        best = read_json(table_run, "metrics.json")["best"]
        assert len(mistakes) == round(best["examples"] * (1 - best["accuracy"])) > 0
        data = made_up.write_rows(tmp_path / "wrong.csv", [one["inputs"] for one in mistakes])
        predictions = zoo("predict", model_dir=table_run, data=data).json_lines()
        chances = [
            p["probabilities"][m["predicted"]] for p, m in zip(predictions, mistakes, strict=True)
        ]
        assert [one["probability"] for one in mistakes] == pytest.approx(chances, abs=1e-5)
        assert chances == sorted(chances, reverse=True)


def test_a_finished_run_that_is_extended_equals_one_that_was_longer_from_the_start(tmp_path):
    flags = {"model": "swem", "hparams_set": "tiny", "data": "sample:phrases"}
    for steps, name in ((20, "long"), (7, "extended"), (20, "extended")):
        last = commands.train_without_export(**flags, train_steps=steps, model_dir=tmp_path / name)
    assert "Extending the run from 7 to 20 steps" in last.err
    commands.assert_identical(*(commands.checkpoint(run, 20) for run in tmp_path.iterdir()))


def test_a_file_as_a_spreadsheet_saves_it_gives_the_same_model(tmp_path):
    clean = made_up.write_rows(tmp_path / "clean.csv", made_up.table(200))
    lines = clean.read_text().replace(",", " ; ").replace(".", ",").splitlines()
    saved = tmp_path / "saved.csv"
    saved.write_text("\r\n".join(["Things, 2026", "", lines[0].upper(), *lines[1:], ""]), "utf-16")
    for data in (clean, saved):
        flags = {"model": "dnn_classifier", "data": data, "train_steps": 9}
        commands.train_without_export(**flags, model_dir=f"{data}.run")
    commands.assert_identical(*(commands.checkpoint(f"{data}.run", 9) for data in (clean, saved)))


@pytest.mark.parametrize("model", ["gru_classifier", "swem"])
def test_empty_and_overlong_texts_get_predictions_and_padding_changes_none(model, tmp_path):
    flags = {"model": model, "hparams_set": "tiny", "hparams": "max_length=40"}
    zoo("train", **flags, train_steps=20, model_dir=tmp_path / "run")
    texts = ["where is my order", "", "word " * 5000, "日本語 🙂 \x00"]

    def predicted(some):
        data = made_up.write_json_lines(tmp_path / "new.jsonl", [{"text": text} for text in some])
        lines = zoo("predict", model_dir=tmp_path / "run", data=data).json_lines()
        return [list(line["probabilities"].values()) for line in lines]

    together = predicted(texts)
    assert np.isfinite(together).all()
    assert len(together) == len(texts)
    np.testing.assert_allclose([*predicted(texts[:1]), *predicted([""])], together[:2], atol=1e-6)


def test_word_vectors_start_the_embedding_and_extend_the_vocabulary(tmp_path):
    data = made_up.write_rows(tmp_path / "pairs.csv", made_up.pairs(60))
    vectors = tmp_path / "vectors.txt"
    vectors.write_text("Cats 1 2 3\nzebras 4 5 6\n")
    run = tmp_path / "run"
    hparams = f"vectors={vectors},train_only=[dense1,logits]"
    zoo(
        "train",
        model="swem",
        data=data,
        text_column="second",
        hparams=hparams,
        train_steps=2,
        model_dir=run,
    )
    words = (run / "schema" / "words.txt").read_text().splitlines()
    table = commands.checkpoint(run, 2)["embedding/table"]
    assert table[[words.index("cats"), words.index("zebras")]].tolist() == [[1, 2, 3], [4, 5, 6]]
    assert np.isfinite(table).all()
    vectors.unlink()
    (run / "schema" / "word_vectors.tensor").unlink()
    assert len(zoo("predict", model_dir=run, data=data).json_lines()) == 60


def test_tagged_sentences_for_a_classifier_name_the_model_that_takes_them(tmp_path):
    line = refusal("train", model="swem", data="sample:entities", model_dir=tmp_path / "run")
    assert line.endswith("holds tagged sentences; it is for tagger")
