import numpy as np
import pytest
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from input_fns.errors import DataError
from input_fns.sources.samples import open_sample
from input_fns.sources.source import ColumnSpec, ReaderOptions

WANTED = {
    "digits": ColumnSpec(("image",)),
    "wine": ColumnSpec(("number", "category")),
    "phrases": ColumnSpec(("text",), 2),
}


def read(name, part, **options):
    layout = open_sample(name, ReaderOptions(**options), "train").survey(WANTED[name])
    rows = list(open_sample(name, ReaderOptions(**options), part).read(layout, labelled=True))
    inputs = {c.name: np.concatenate([r.inputs[c.name] for r in rows]) for c in layout.inputs}
    return inputs, [label for batch in rows for label in batch.labels]


@pytest.mark.both_versions
def test_the_two_parts_of_the_digits_are_scikit_learns_digits():
    found = []
    for part, size in (("train", 1442), ("test", 355)):
        inputs, labels = read("digits", part)
        assert inputs["image"].shape == (size, 8, 8, 1)
        ink = np.rint(inputs["image"].reshape(size, 64) / 255 * 16)
        found += zip(ink.tolist(), labels, strict=True)
    values, classes = datasets.load_digits(return_X_y=True)
    assert sorted(found) == sorted(zip(values.tolist(), map(str, classes), strict=True))


def test_the_two_parts_of_the_wines_are_scikit_learns_wines():
    wine = datasets.load_wine()
    found = []
    for part in ("train", "test"):
        inputs, labels = read("wine", part)
        assert list(inputs) == [name.replace("/", "_") for name in wine.feature_names]
        found += zip(np.column_stack(list(inputs.values())).tolist(), labels, strict=True)
    expected = zip(wine.data.astype("f").tolist(), wine.target_names[wine.target], strict=True)
    assert sorted(found) == sorted(expected)


def test_the_phrases_can_be_learnt_and_no_test_phrase_is_trained_on():
    (train, train_labels), (test, test_labels) = read("phrases", "train"), read("phrases", "test")
    assert (len(train_labels), len(test_labels)) == (1200, 300)
    assert not set(train["text"]) & set(test["text"])
    words = TfidfVectorizer().fit(train["text"])
    model = LinearSVC(dual=True, random_state=0).fit(words.transform(train["text"]), train_labels)
    assert model.score(words.transform(test["text"]), test_labels) > 0.95


@pytest.mark.parametrize(
    ("name", "run_name", "credit"),
    [
        ("digits", "sklearn-digits", "Alpaydin"),
        ("wine", "sklearn-wine", "Forina"),
        ("phrases", "made-up-phrases", "made-up"),
    ],
)
def test_a_sample_says_what_it_is_and_is_always_the_same(name, run_name, credit):
    train, again, test = (open_sample(name, ReaderOptions(), p) for p in ("train", "train", "test"))
    assert train.name == run_name
    assert credit in train.description
    assert train.fingerprint() == again.fingerprint() != test.fingerprint()
    assert open_sample(f"{name}:test", ReaderOptions(), "train").fingerprint() == test.fingerprint()


@pytest.mark.parametrize(("name", "label"), [("digits", "7"), ("wine", "class_1")])
def test_labels_can_be_renamed(name, label):
    labels = read(name, "test", label_map={label: "new"})[1]
    assert labels.count("new") == read(name, "test")[1].count(label) > 0


@pytest.mark.parametrize(
    ("name", "advice"),
    [("digit", "mean sample:digits"), ("x", "digits, entities"), ("wine:dev", "wine:train")],
)
def test_a_wrong_name_gets_the_nearest_one(name, advice):
    with pytest.raises(DataError, match=advice):
        open_sample(name, ReaderOptions(), "train")
