import pytest

from input_fns.sources.images.classes import arrange, label_of
from input_fns.sources.images.listing import Entry


def arranged(folders, part="train", edition=2):
    images = [Entry(folder, (*folder.split("/"), "1.png")) for folder in folders]
    return arrange(images, [], part, edition)


def labels(*arguments):
    return {image.path: label_of(image) for image in arranged(*arguments).images}


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("hand_signs_train/{}", "hand_signs_test/{}"),
        ("blood_test_train/{}", "blood_test_test/{}"),
        ("TrainImages/{}", "TestImages/{}"),
        ("Training/{}", "PublicTest/{}"),
        ("v1/train2017/{}", "v1/val2017/{}"),
        ("train/images/{}", "holdout/images/{}"),
        ("{}/train", "{}/valid"),
        ("{0}/{0}_train", "{0}/{0}_test"),
        ("{}/2024/Training set", "{}/2024/Test set"),
        ("{}_train", "{}_test"),
        ("train-{}", "val-{}"),
        ("{}", "test/{}"),
    ],
)
def test_splits_are_neither_merged_nor_taken_for_classes(train, test):
    folders = [pattern.format(name) for pattern in (train, test) for name in ("cat", "dog")]
    for part, pattern in (("train", train), ("test", test)):
        assert labels(folders, part) == {pattern.format(name): name for name in ("cat", "dog")}
        found = arranged(folders, part)
        assert (len(found.notes), found.warnings, found.label_warnings) == (1, [], [])


@pytest.mark.parametrize(
    "folders",
    [
        "car plane train",
        "car/a train/car",
        "valid invalid",
        "blood_test toy_train",
        "steam_train/a toy_train/a",
        "bullet_train/a test_tube/a cat/a dog/a",
        "cat/2023 cat/2024 dog/2023 dog/2024",
    ],
)
def test_classes_may_be_named_like_splits(folders):
    assert labels(folders.split()) == {one: one.split("/")[0] for one in folders.split()}
    assert arranged(folders.split()).label_warnings == []


@pytest.mark.parametrize(
    ("folders", "read", "warning"),
    [
        ("train/a train/b train2/a test/a", "train/a train/b", "left out 'train2'"),
        ("train/a train/b unlabeled", "train/a train/b", "(outside train/): unlabeled"),
        ("val/a val/b test/a", "val/a val/b", "no train split, so 'val' is read"),
        ("a/train a/test b/train c", "a/train b/train c", None),
        ("cat dog test", "cat dog test", "'test' is read as a class"),
        ("un/cat un/dog deux/cat deux/dog", "un/cat un/dog deux/cat deux/dog", "be 'cat', 'dog'"),
    ],
)
def test_a_doubtful_choice_is_said(folders, read, warning):
    found = arranged(folders.split())
    assert [image.path for image in found.images] == read.split()
    assert [warning in one for one in found.warnings + found.label_warnings] == [True] * bool(
        warning
    )


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        ("my_own_train/a my_own_test/a", ["my_own_train", "my_own_test"]),
        ("a/train a/test b", ["a", "a", "b"]),
        ("a/train a/train2 a/test b/train", ["a", "a", "b"]),
        ("a_train a_test b_train b_test", [None]),
    ],
)
def test_a_run_of_edition_1_keeps_its_classes(folders, expected):
    assert list(labels(folders.split(), "train", 1).values()) == expected
