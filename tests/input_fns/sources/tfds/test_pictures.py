import io
import shutil

import numpy as np
import pytest
from tensorflow_datasets import features

from input_fns.errors import DataError, DownloadError
from input_fns.sources.source import ColumnSpec
from tests.input_fns.sources.images.pictures import IMAGES, encode, exif, noise, picture
from tests.input_fns.sources.tfds.sets import build, opened, read

PIXELS = [noise(seed=seed) for seed in range(10)]
LABELS = ["cat", "dog"] * 5
PHOTOS = [encode(picture(), "JPEG", exif=exif(6))] * 2 + [encode(picture(height=20))]


def pets(folder, names=("cat", "dog"), **how):
    kinds = {
        "photo": features.Image(shape=(6, 10, 3)),
        "mask": features.Image(shape=(6, 10, 3)),
        "animal": features.ClassLabel(names=list(names)),
        "tame": features.ClassLabel(names=["no", "yes"]),
        "file": features.Text(),
    }
    rows = [
        {"photo": pixels, "mask": pixels * 0, "animal": i % 2, "tame": 1, "file": f"{i}.png"}
        for i, pixels in enumerate(PIXELS)
    ]
    splits = {"train": rows, "validation": rows[:3], "test": [{**rows[0], "animal": -1}]}
    return build(folder, "pets", kinds, splits, ("photo", "animal"), "small", **how)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = pets(tmp_path_factory.mktemp("tfds"))
    kinds = {"shot": {"image": features.Image()}, "kind": features.ClassLabel(num_classes=2)}
    rows = [{"shot": {"image": io.BytesIO(photo)}, "kind": 1} for photo in PHOTOS]
    cut = [{"shot": {"image": io.BytesIO(PHOTOS[2][:-40])}, "kind": 0}]
    return build(folder, "photos", kinds, {"train": rows, "cut": cut})


@pytest.mark.both_versions
@pytest.mark.parametrize(
    ("spec", "rows"),
    [
        ("pets", range(10)),
        ("pets/small:1.0.0", range(10)),
        ("pets:1.*.*:validation", range(3)),
        ("pets:train[:20%]", range(2)),
        ("pets/small:1.0.0:train[4:7]", range(4, 7)),
        ("pets:train[8:]+validation", [8, 9, 0, 1, 2]),
    ],
)
def test_configs_versions_and_slices_give_those_examples(folder, spec, rows):
    layout, inputs, labels = read(opened(folder, spec, IMAGES), IMAGES)
    assert (layout.inputs[0].shape, layout.rows) == ((6, 10, 3), len(rows))
    np.testing.assert_array_equal(inputs["image"], [PIXELS[row] for row in rows])
    assert labels == [LABELS[row] for row in rows]


def test_a_test_split_without_labels_gives_way_to_validation(folder, caplog):
    assert read(opened(folder, "pets", IMAGES, "test"), IMAGES)[2] == LABELS[:3]
    assert "test split has no labels, so validation is read" in caplog.text


def test_a_split_without_labels_can_only_be_predicted(folder):
    layout = opened(folder, "pets", IMAGES).survey(IMAGES)
    source = opened(folder, "pets:test", IMAGES, id_column="file")
    (rows,) = source.read(layout, labelled=False)
    assert (len(rows), rows.labels, rows.ids) == (1, None, ["0.png"])
    with pytest.raises(DataError, match="without a label"):
        list(source.read(layout, labelled=True))


def test_the_label_can_be_chosen_and_renamed(folder):
    source = opened(folder, "pets", IMAGES, label_column="Tame", label_map={"yes": "tame"})
    layout, _, labels = read(source, IMAGES)
    assert (layout.label_counts, labels) == ({"tame": 10}, ["tame"] * 10)


def test_photos_of_any_size_are_handed_over_as_their_files(folder):
    layout, inputs, labels = read(opened(folder, "photos", IMAGES), IMAGES)
    assert layout.inputs[0].shape == (10, 6, 3)
    assert (inputs["image"], labels) == (PHOTOS, ["1"] * 3)


def test_a_damaged_photo_is_named(folder):
    with pytest.raises(DataError, match="tfds:photos:cut, image 0: this PNG file is damaged"):
        read(opened(folder, "photos:cut", IMAGES), IMAGES)


def test_the_fingerprint_follows_the_content_and_not_the_place(folder, tmp_path):
    def fingerprint(where, spec="pets"):
        return opened(where, spec, IMAGES).fingerprint()

    assert fingerprint(folder) == fingerprint(shutil.copytree(folder, tmp_path / "copy"))
    others = [fingerprint(folder, f"pets:{s}") for s in ("train[:5]", "train[5:]", "validation")]
    renamed = fingerprint(pets(tmp_path / "renamed", ("dog", "cat")))
    assert len({fingerprint(folder), renamed, *others}) == 5


@pytest.mark.parametrize(
    ("spec", "advice"),
    [
        ("mnsit", "did you mean mnist"),
        ("fashion-mnist", "did you mean fashion_mnist"),
        ("petts", "did you mean pets"),
        ("pets/smal", "did you mean small"),
        ("pets:2.0.0", "no such config or version"),
        ("emnist/digit", "did you mean digits"),
        ("mnist/big", "write tfds:mnist"),
        ("pets:trian", "did you mean train"),
        ("pets:train[a:b]", "write a slice as"),
        ("pets:train[:200%]", "write a slice as"),
        ("pets:train[:0]", "no examples"),
        ("huggingface:mnist", "no such data set"),
        ("", "write tfds:NAME"),
    ],
)
def test_a_wrong_name_gets_one_line_with_the_nearest(folder, spec, advice, lookups):
    with pytest.raises(DataError, match=advice) as caught:
        opened(folder, spec, IMAGES)
    assert not isinstance(caught.value, DownloadError)
    assert "\n" not in str(caught.value)
    assert lookups == []


def test_a_set_with_no_test_split_suggests_a_slice(folder):
    with pytest.raises(DataError, match=r"no test split.*tfds:photos:train\[80%:\]"):
        opened(folder, "photos", IMAGES, "test")


def test_a_model_that_takes_no_images_is_told_so(folder):
    with pytest.raises(DataError, match="cannot take photo; choose another model"):
        opened(folder, "pets", ColumnSpec(("number", "category")))


@pytest.mark.parametrize("pattern", ["*train.tfrecord*", "dataset_info.json", "features.json"])
def test_damaged_files_are_reported_in_one_line(folder, tmp_path, pattern):
    (path,) = (shutil.copytree(folder, tmp_path / "copy") / "pets").rglob(pattern)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(DataError, match=r"cannot be read .*; delete") as caught:
        read(opened(tmp_path / "copy", "pets", IMAGES), IMAGES)
    assert "\n" not in str(caught.value)


def test_a_format_that_tfds_cannot_stream_is_named(tmp_path):
    pytest.importorskip("array_record")
    pets(tmp_path, file_format="array_record")
    with pytest.raises(DataError, match="stored as array_record"):
        read(opened(tmp_path, "pets", IMAGES), IMAGES)
