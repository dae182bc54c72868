import gzip
import struct

import numpy as np
import pytest

from input_fns.errors import DataError
from input_fns.sources.images.source import open_images
from input_fns.sources.source import ColumnSpec, ReaderOptions
from tests.input_fns.sources.images.pictures import IMAGES, noise

PIXELS = {"train": noise(5, 4, 3), "test": noise(2, 4, 3, seed=1)}  # [count, height, width]
LABELS = {"train": [3, 1, 4, 1, 5], "test": [9, 2]}


def idx(values, dtype=">u1", code=8):
    array = np.asarray(values).astype(dtype)
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


def write_set(folder, pattern="{part}-{what}-idx{rank}-ubyte", pack=bytes, test="t10k"):
    for part, name in (("train", "train"), ("test", test)):
        for what, rank, values in (("images", 3, PIXELS[part]), ("labels", 1, LABELS[part])):
            path = folder / pattern.format(part=name, what=what, rank=rank)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(pack(idx(values)))
    return folder


def read(spec, part="train", **options):
    source = open_images(str(spec), ReaderOptions(**options), part)
    rows = list(source.read(source.survey(IMAGES), labelled=True))
    pixels = np.concatenate([batch.inputs["image"] for batch in rows])
    return pixels, [label for batch in rows for label in batch.labels]


def assert_reads(spec, part, expected):
    pixels, labels = read(spec, part)
    np.testing.assert_array_equal(pixels, PIXELS[expected][..., None])
    assert labels == [str(label) for label in LABELS[expected]]


@pytest.mark.parametrize("part", ["train", "test"])
@pytest.mark.parametrize(
    "saved",
    [
        {},
        {"pattern": "{part}-{what}-idx{rank}-ubyte.gz", "pack": gzip.compress},
        {"pattern": "{part}-{what}-idx{rank}-ubyte.gz"},
        {"pack": gzip.compress},
        {"pattern": "{part}-{what}.idx{rank}-ubyte"},
        {"pattern": "{part}_{what}_idx{rank}_ubyte (1).GZ", "pack": gzip.compress},
        {"pattern": "emnist-digits-{part}-{what}-idx{rank}-ubyte", "test": "test"},
        {"pattern": "MNIST/raw/{part}-{what}-idx{rank}-ubyte"},
        {"pattern": "{part}-{what}-idx{rank}-ubyte/{part}-{what}.idx{rank}-ubyte"},
    ],
)
def test_a_folder_gives_the_pair_of_the_part_however_it_is_saved(tmp_path, saved, part):
    assert_reads(write_set(tmp_path, **saved), part, part)


def test_a_file_and_its_gzipped_copy_count_as_one(tmp_path):
    write_set(tmp_path)
    write_set(tmp_path, "{part}-{what}-idx{rank}-ubyte.gz", gzip.compress)
    (tmp_path / "._train-images-idx3-ubyte").write_bytes(b"\0\5\26\7")
    assert_reads(tmp_path, "train", "train")


@pytest.mark.parametrize("name", ["t10k-images-idx3-ubyte", "t10k-*", "t10k-images*"])
def test_a_named_file_is_read_whatever_the_part(tmp_path, name):
    assert_reads(write_set(tmp_path) / name, "train", "test")


def test_a_file_of_any_name_is_told_by_its_content(tmp_path):
    assert_reads(write_set(tmp_path, "{part}_{what}.dat") / "train_images.dat", "test", "train")


def test_reading_the_training_pair_as_a_test_set_is_said(tmp_path, caplog):
    for path in write_set(tmp_path).glob("t10k*"):
        path.unlink()
    assert_reads(tmp_path, "test", "train")
    assert "has no test images" in caplog.text


@pytest.mark.parametrize(
    "patterns",
    [
        [
            "emnist-digits-{part}-{what}-idx{rank}-ubyte",
            "emnist-mnist-{part}-{what}-idx{rank}-ubyte",
        ],
        ["MNIST/{part}-{what}-idx{rank}-ubyte", "FashionMNIST/{part}-{what}-idx{rank}-ubyte"],
    ],
)
def test_two_sets_in_one_folder_are_not_guessed_between(tmp_path, patterns):
    for pattern in patterns:
        write_set(tmp_path, pattern)
    with pytest.raises(DataError, match=r"2 IDX images files .* name one"):
        read(tmp_path)


def test_colour_images_and_wide_labels_are_read(tmp_path):
    pixels = np.stack([noise(), noise(seed=1)])
    (tmp_path / "images-idx4-ubyte").write_bytes(idx(pixels))
    (tmp_path / "labels-idx1-int").write_bytes(idx([1000, 7], ">i4", 0x0C))
    found, labels = read(tmp_path, label_map={"7": "seven"})
    np.testing.assert_array_equal(found, pixels)
    assert labels == ["1000", "seven"]


def test_images_without_labels_can_only_be_predicted(tmp_path):
    layout = open_images(str(write_set(tmp_path)), ReaderOptions(), "train").survey(IMAGES)
    (tmp_path / "t10k-labels-idx1-ubyte").unlink()
    source = open_images(str(tmp_path), ReaderOptions(), "test")
    (rows,) = source.read(layout, labelled=False)
    assert (len(rows), rows.labels) == (2, None)
    with pytest.raises(DataError, match="no labels file"):
        list(source.read(layout, labelled=True))


GOOD = idx(PIXELS["train"])


@pytest.mark.parametrize(
    ("what", "content", "cause"),
    [
        ("images-idx3", GOOD[:-1], "cut short"),
        ("images-idx3", b"", "cut short"),
        ("images-idx3", gzip.compress(GOOD)[:-12], "cut short"),
        ("images-idx3", gzip.compress(GOOD)[:-8] + bytes(8), "damaged"),
        ("images-idx3", GOOD + b"\0", "more data"),
        ("images-idx3", b"<html>Not found</html>", "not an IDX file"),
        ("images-idx3", idx(PIXELS["train"], ">f4", 0x0D), "not unsigned bytes"),
        ("images-idx3", idx(LABELS["train"]), "name the images file"),
        ("images-idx3", GOOD[:8] + b"\xff" * 8, "64,000,000 pixels"),
        ("labels-idx1", idx([1, 2]), "2 labels for the 5 images"),
        ("labels-idx1", GOOD, "not a list of whole numbers"),
    ],
)
def test_a_bad_file_is_named(tmp_path, what, content, cause):
    (write_set(tmp_path) / f"train-{what}-ubyte").write_bytes(content)
    with pytest.raises(DataError, match=f"train-{what}-ubyte: .*{cause}"):
        read(tmp_path)


def test_the_fingerprint_follows_labels_and_not_the_place(tmp_path):
    def fingerprint(name):
        return open_images(str(tmp_path / name), ReaderOptions(), "train").fingerprint()

    for name in "abc":
        write_set(tmp_path / name)
    (tmp_path / "c" / "train-labels-idx1-ubyte").write_bytes(idx([0] * 5))
    assert fingerprint("a") == fingerprint("b") != fingerprint("c")


def test_a_model_that_takes_no_images_is_told_so(tmp_path):
    with pytest.raises(DataError, match="holds images, but this model learns from text"):
        open_images(str(write_set(tmp_path)), ReaderOptions(), "train").survey(
            ColumnSpec(("text",))
        )


def test_mnist_reads_as_published(shared_data):
    pixels, labels = read(shared_data / "mnist", "test")
    raw = gzip.decompress((shared_data / "mnist" / "t10k-images-idx3-ubyte.gz").read_bytes())
    assert pixels.shape == (10_000, 28, 28, 1)
    assert pixels.tobytes() == raw[16:]
    assert labels[:5] == ["7", "2", "1", "0", "4"]
