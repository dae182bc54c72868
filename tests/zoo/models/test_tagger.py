import csv
import json

import numpy as np
import pytest

import zoo as library
from input_fns.sources.samples import open_sample
from input_fns.sources.source import ReaderOptions
from input_fns.sources.tagged import schemes
from tests import commands
from tests.commands import evaluate, refusal, zoo
from tests.input_fns.sources.tagged.reading import contents
from zoo.serving.servable import Servable

MARKUP = "<b>=1+1</b>"


def write(path, part, retag=list):
    """The sample, with a column that says which tokens have a capital."""
    tokens, tags = contents(open_sample("entities", ReaderOptions(), part))
    lines = (
        "".join(f"{t} {t.istitle()} {tag}\n" for t, tag in zip(one, retag(its), strict=True)) + "\n"
        for one, its in zip(tokens, tags, strict=True)
    )
    path.write_text("".join(lines))
    return path


def as_iobes(tags):
    spelled = list(tags)
    for kind, start, end in schemes.spans(tags):
        spelled[end - 1] = f"{'S' if end - start == 1 else 'E'}-{kind}"
    return spelled


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A run that is cut short, so that it still makes mistakes."""
    folder = tmp_path_factory.mktemp("tagger")
    test = write(folder / "test.txt", "test")
    test.write_text(test.read_text() + f"{MARKUP} False B-THING\n")
    (folder / "vectors.txt").write_text("the 1 0 0\noslo 0 1 0\nreykjavik 0 0 1\n")
    zoo(
        "train",
        model="tagger",
        hparams_set="tiny",
        hparams=f"projection=16,vectors={folder / 'vectors.txt'}",
        data=write(folder / "train.txt", "train", as_iobes),
        eval_data=test,
        train_steps=25,
        model_dir=folder / "run",
    )
    return folder


@pytest.fixture(scope="module")
def predictor(folder):
    return library.load(folder / "run")


def test_the_best_f1_is_seqevals_for_the_predictions_of_another_scheme(folder):
    peer = pytest.importorskip("seqeval.metrics")
    predictions = zoo("predict", model_dir=folder / "run", data=folder / "test.txt").json_lines()
    true = [*contents(open_sample("entities", ReaderOptions(), "test"))[1], ["B-THING"]]
    said = [one["tags"] for one in predictions]
    metrics = commands.read_json(folder / "run" / "metrics.json")
    assert metrics["best_metric"] == "f1"
    assert 0.3 < metrics["best"]["f1"] == pytest.approx(peer.f1_score(true, said))
    assert metrics["best"]["per_class"]["(not in training)"]["support"] == 1
    assert {tag[0] for tags in said for tag in tags} >= set("BESO")


def test_every_sentence_gets_its_prediction_whatever_stands_beside_it(predictor):
    sentence = {"tokens": ["Ada", "Berg", "flew"], "column2": ["True", "True", "False"]}
    rows = [[], sentence, ["", "a\nb", "\ud83d", "é" * 500], ["Oslo", "and"] * 600, "to Oslo"]
    predictions = predictor.predict(rows)
    assert [len(one["tags"]) for one in predictions] == [0, 3, 4, 1200, 2]
    assert predictor.predict([[]]) == predictions[:1]
    composed, apart = predictor.predict([["Zoë"], ["Zoe\u0308"]])
    assert composed["confidences"] == pytest.approx(apart["confidences"], abs=1e-6)
    assert apart["tokens"] == ["Zoe\u0308"]
    (alone,) = predictor.predict([sentence])
    np.testing.assert_allclose(alone["confidences"], predictions[1]["confidences"], atol=1e-5)
    confidence = alone["confidences"][0]
    span = {"type": "PER", "start": 0, "end": 2, "text": "Ada Berg", "confidence": confidence}
    assert alone["spans"] == [span]
    assert all(0 < chance <= 1 for one in predictions for chance in one["confidences"])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["Ada", "flew"], r"write predict\(\[tokens\]\)"),
        ([["Ada"], [3]], "row 1: .* must be a list of strings"),
        ([{"a": 1, "b": "Ada flew"}], "row 0: has no tokens"),
        ([{"tokens": ["Ada"], "column2": []}], "row 0: has 1 token but 0 of 'column2'"),
    ],
)
def test_a_bad_row_is_named(predictor, rows, message):
    with pytest.raises(ValueError, match=message):
        predictor.predict(rows)


def test_the_export_ignores_padding_and_survives_a_careless_request(folder):
    servable = Servable(str(folder / "run" / "export" / "1"))

    def confidences(tokens, length):
        inputs = {"tokens": [tokens], "length": [length], "column2": [[""]]}
        return servable.call("serving_default", inputs)["confidences"][0]

    wanted = confidences(["to", "Oslo"], 2)
    np.testing.assert_allclose(confidences(["to", "Oslo", b"\xff"], 2), [*wanted, 0], atol=1e-6)
    np.testing.assert_allclose(confidences(["to", "Oslo"], 9), wanted, atol=1e-6)
    assert not confidences([], 0).any()


def test_a_csv_has_a_row_for_each_sentence(folder, tmp_path):
    (tmp_path / "new.txt").write_text(f"{MARKUP} in Oslo\n\nAda Berg flew home .\n")
    output = tmp_path / "out.csv"
    zoo("predict", model_dir=folder / "run", data=tmp_path / "new.txt", output=output)
    with output.open() as file:
        rows = list(csv.DictReader(file))
    assert [json.loads(row["tokens"])[:1] for row in rows] == [[MARKUP], [], ["Ada"]]


def test_the_report_shows_spans_and_mistakes_in_their_sentences(folder):
    mistakes = commands.read_json(folder / "run" / "mistakes.json")
    (unseen,) = [one for one in mistakes if one["label"] == "THING"]
    assert unseen["passage"] == ["", MARKUP, ""]
    page = (folder / "run" / "report.html").read_text()
    assert "Scores by type" in page
    assert "<mark><bdi>&lt;b&gt;=1+1" in page


@pytest.mark.slow
def test_bert_with_a_softmax_tags_plain_tags_far_past_its_window(tmp_path):
    def plain(tags):
        return [tag[2:] or "none" for tag in tags]

    data = write(tmp_path / "train.txt", "train", plain)
    hparams = "encoder=bert,crf=false,layers=1,hidden_size=16,max_length=8,bert_learning_rate=0.01"
    flags = {"model": "tagger", "hparams_set": "tiny", "hparams": hparams, "data": data}
    run = tmp_path / "run"
    zoo("train", **flags, ignore_columns=2, train_steps=80, eval_every=80, model_dir=run)
    test = write(tmp_path / "test.txt", "test", plain)
    test.write_text(test.read_text().replace("\n\n", "\n"))
    metrics = evaluate(run, test)
    assert (metrics["examples"], "f1" in metrics) == (1, False)
    assert metrics["accuracy"] > 0.85
    assert commands.read_json(run / "metrics.json")["best_metric"] == "accuracy"


def test_hparams_that_would_do_nothing_are_refused():
    assert "needs encoder=bert" in refusal(
        "train", model="tagger", data="sample:entities", hparams="lora_rank=2"
    )
