import numpy as np
import pytest
import tensorflow_datasets as tfds
from tensorflow_datasets import features

from input_fns.errors import DataError
from input_fns.sources.source import ColumnSpec
from tests.input_fns.sources.images.pictures import IMAGES, noise
from tests.input_fns.sources.tfds.sets import build, opened, read

TABLE = ColumnSpec(("number", "category"))
TEXTS = ColumnSpec(("text",), 2)
SERIES = ColumnSpec(("text", "sequence"), 1)
QUESTIONS = [f"What is question number {i} about ?" for i in range(6)]
STEPS = [np.arange(3 * length, dtype=np.float32).reshape(-1, 3) for length in (2, 1, 4, 3)]


def like(folder, name, rows, split="train"):
    """Made-up rows under the features of one of TFDS's own builders."""
    info = tfds.builder(name, data_dir=folder).info
    base, _, config = name.partition("/")
    splits = {split: rows} if isinstance(rows, list) else rows
    return build(folder, base, dict(info.features.items()), splits, info.supervised_keys, config)


def test_penguins_are_a_table_with_named_categories(tmp_path):
    sizes = ("culmen_length_mm", "culmen_depth_mm", "flipper_length_mm", "body_mass_g")
    rows = [
        {"species": i % 3, "island": i % 2, "sex": i // 2, **dict.fromkeys(sizes, size)}
        for i, size in enumerate([1.5, 2.5, np.nan, 4.5, 0.25, 6.5])
    ]
    source = opened(like(tmp_path, "penguins/simple", rows), "penguins/simple", TABLE)
    layout, inputs, labels = read(source, TABLE)
    assert source.name == "penguins-simple"
    kinds = {"island": "category", "sex": "category", **dict.fromkeys(sizes, "number")}
    assert {column.name: column.kind for column in layout.inputs} == kinds
    assert inputs["sex"] == ["FEMALE", "FEMALE", "MALE", "MALE", "", ""]
    np.testing.assert_array_equal(inputs["body_mass_g"], [row["body_mass_g"] for row in rows])
    assert labels == ["Adelie", "Chinstrap", "Gentoo"] * 2


def test_a_vector_is_one_column_per_element(tmp_path):
    values = np.random.default_rng(0).random((6, 4), np.float32)
    like(tmp_path, "iris", [{"features": row, "label": i % 2} for i, row in enumerate(values)])
    _, inputs, labels = read(opened(tmp_path, "iris", TABLE, ignore_columns=("features_3",)), TABLE)
    assert list(inputs) == ["features_0", "features_1", "features_2"]
    np.testing.assert_array_equal(list(inputs.values()), values.T[:3])
    assert labels == ["Iris-setosa", "Iris-versicolor"] * 3


def test_trec_gives_its_six_classes_unless_the_others_are_asked_for(tmp_path):
    rows = [{"text": q, "label-coarse": i % 2, "label-fine": i} for i, q in enumerate(QUESTIONS)]
    like(tmp_path, "trec", rows)
    for wanted in (TEXTS, SERIES):
        _, inputs, labels = read(opened(tmp_path, "trec", wanted), wanted)
        assert (inputs, labels) == ({"text": QUESTIONS}, ["DESC", "ENTY"] * 3)
    fine = read(opened(tmp_path, "trec", TEXTS, label_column="label-fine"), TEXTS)[2]
    assert fine[:2] == ["manner", "cremat"]
    with pytest.raises(DataError, match="did you mean label-coarse"):
        opened(tmp_path, "trec", TEXTS, label_column="coarse")
    with pytest.raises(DataError, match="has no images"):
        opened(tmp_path, "trec", IMAGES)


def test_a_set_with_two_labels_asks_which(tmp_path):
    kinds = {name: features.ClassLabel(num_classes=2) for name in ("mood", "topic")}
    rows = [{"text": "Good news", "mood": 0, "topic": 1}]
    build(tmp_path, "news", {"text": features.Text(), **kinds}, {"train": rows})
    with pytest.raises(DataError, match="--label_column to one of mood, topic"):
        opened(tmp_path, "news", TEXTS)


@pytest.mark.both_versions
def test_sst2_needs_no_flag_and_is_tested_on_validation(tmp_path):
    rows = [{"sentence": q, "label": i % 2, "idx": i} for i, q in enumerate(QUESTIONS)]
    hidden = [{**row, "label": -1} for row in rows]
    like(tmp_path, "glue/sst2", {"train": rows, "validation": rows[:2], "test": hidden})
    for wanted in (TEXTS, SERIES):
        layout, inputs, _ = read(opened(tmp_path, "glue/sst2", wanted), wanted)
        assert inputs == {"sentence": QUESTIONS}
    (test,) = opened(tmp_path, "glue/sst2", TEXTS, "test").read(layout, labelled=True)
    assert test.labels == ["negative", "positive"]
    source = opened(tmp_path, "glue/sst2:test", TEXTS)
    assert sum(map(len, source.read(layout, labelled=False))) == 6


def test_the_supervised_input_is_the_text_unless_another_is_named(tmp_path):
    titles = [question.upper() for question in QUESTIONS]
    rows = [{"title": q.upper(), "description": q, "label": i % 2} for i, q in enumerate(QUESTIONS)]
    like(tmp_path, "ag_news_subset", rows)

    def inputs(**options):
        return read(opened(tmp_path, "ag_news_subset", TEXTS, **options), TEXTS)[1]

    assert inputs() == {"description": QUESTIONS}
    assert inputs(text_column="title") == {"title": titles}
    assert inputs(pair_column="title") == {"description": QUESTIONS, "title": titles}


@pytest.mark.parametrize(
    ("feature", "store", "channels"),
    [
        (features.Sequence(features.Tensor(shape=(3,), dtype=np.float32)), list, 3),
        (features.Tensor(shape=(None, 3), dtype=np.float32), np.asarray, 3),
        (features.Sequence(np.float32), lambda steps: steps[:, 0], 1),
        (
            features.Sequence(dict.fromkeys("xyz", np.float32)),
            lambda steps: dict(zip("xyz", steps.T, strict=True)),
            3,
        ),
    ],
)
def test_sequences_of_unequal_length_keep_their_steps(tmp_path, feature, store, channels):
    rows = [{"motion": store(steps), "label": i % 2} for i, steps in enumerate(STEPS)]
    build(tmp_path, "moves", {"motion": feature, "label": np.int32}, {"train": rows})
    layout, inputs, labels = read(opened(tmp_path, "moves", SERIES), SERIES)
    assert (layout.inputs[0].kind, layout.inputs[0].shape) == ("sequence", (channels,))
    assert [x.tolist() for x in inputs["motion"]] == [x[:, :channels].tolist() for x in STEPS]
    assert labels == ["0", "1", "0", "1"]


def test_tokens_are_one_text_and_what_is_left_out_is_named(tmp_path, caplog):
    kinds = {
        "words": features.Sequence(features.Text()),
        "photo": features.Image(),
        "is_spam": features.ClassLabel(names=["no", "yes"]),
    }
    rows = [
        {"words": q.split(), "photo": noise(), "is_spam": i % 2} for i, q in enumerate(QUESTIONS)
    ]
    build(tmp_path, "posts", kinds, {"train": rows})
    assert read(opened(tmp_path, "posts", TEXTS), TEXTS)[1] == {"words": QUESTIONS}
    assert "cannot take them: photo" in caplog.text


def test_nested_features_and_numbered_classes_are_columns(tmp_path):
    kinds = {
        "car": {"doors": features.ClassLabel(num_classes=5), "is_new": np.bool_, "km": np.float64},
        "sold": np.bool_,
    }
    rows = [
        {"car": {"doors": 2 + i % 3, "is_new": i < 2, "km": i / 4}, "sold": i % 2 == 0}
        for i in range(6)
    ]
    build(tmp_path, "cars", kinds, {"train": rows}, ("car", "sold"))
    _, inputs, labels = read(opened(tmp_path, "cars", TABLE, ignore_columns=("car/is_new",)), TABLE)
    assert inputs == {"car/doors": ["2", "3", "4"] * 2, "car/km": [i / 4 for i in range(6)]}
    assert labels == ["true", "false"] * 3
