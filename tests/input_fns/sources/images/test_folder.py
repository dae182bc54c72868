"""Folders and archives whose labels are in tables."""

import dataclasses
import gzip
import io
import logging
import shutil

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from input_fns.errors import DataError
from input_fns.sources import open_source
from input_fns.sources.detection import detect
from input_fns.sources.forms import Form
from input_fns.sources.source import ReaderOptions
from tests.input_fns.sources.images.pictures import IMAGES, encode, picture
from tests.input_fns.sources.images.test_source import LAYOUT, ids, write

FILES = [encode(picture(seed=seed)) for seed in range(8)]
LABELS = ["cat", "dog"] * 4
TRAIN, TEST = range(4), range(4, 8)


def images(pattern, rows=TRAIN):
    return {pattern.format(n=n, i=n % 4, label=LABELS[n]): FILES[n] for n in rows}


def table(header, pattern, rows=TRAIN):
    lines = [pattern.format(n=n, i=n % 4, label=LABELS[n]) for n in rows]
    return "\n".join([header, *lines]).encode()


def parquet(rows):
    file = io.BytesIO()
    cells = [{"image": {"bytes": FILES[n], "path": f"{n}.png"}, "label": LABELS[n]} for n in rows]
    pq.write_table(pa.Table.from_pylist(cells), file)
    return file.getvalue()


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in [("file", "label"), *((f"{n}.png", LABELS[n]) for n in TRAIN)]:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


def opened(spec, part="train", wanted=IMAGES, **options):
    return open_source(str(spec), ReaderOptions(**options), wanted, part)


def examples(source, layout):
    batches = source.read(layout, labelled=True)
    pairs = (pair for b in batches for pair in zip(b.inputs["image"], b.labels, strict=True))
    return sorted((FILES.index(file), label) for file, label in pairs)


def expected(rows):
    return [(n, LABELS[n]) for n in rows]


def listing(cell, path="images/{n}.png", name="labels.csv"):
    return {**images(path), name: table("image,label", cell + ",{label}")}


SPLIT = {**images("train/{i}.png"), **images("test/{i}.png", TEST)}
WITH_SPLITS = {
    "metadata in each split": {
        **SPLIT,
        "train/metadata.csv": table("file_name,label", "{i}.png,{label}"),
        "test/metadata.jsonl": table("", '{{"file_name": "{i}.png", "label": "{label}"}}', TEST),
    },
    "ids beside split folders": {
        **SPLIT,
        "train.csv": table("id,breed", "{i},{label}"),
        "test.csv": table("id,breed", "{i},{label}", TEST),
        "sample_submission.csv": table("id,label", "{i},cat"),
    },
    "one folder for two tables": {
        **images("images/{n}.png", range(8)),
        "train_labels.csv": table("file,label", "{n}.png,{label}"),
        "val_labels.csv": table("file,label", "{n}.png,{label}", TEST),
    },
    "validation among the training images": {
        **images("train/{n}.png", range(8)),
        **images("test/{n}.png"),
        "train.csv": table("id,label", "{n},{label}"),
        "val.csv": table("id,label", "{n},{label}", TEST),
    },
    "one table for two folders": {
        **SPLIT,
        "metadata.csv": table("file_name,label", "train/{i}.png,{label}")
        + table("", "test/{i}.png,{label}", TEST),
    },
    "a column of splits": {
        **images("images/{n}.png", range(8)),
        "data.csv": table("file,label,split", "{n}.png,{label},train")
        + table("", "{n}.png,{label},Test", TEST),
    },
    "class folders with a table for each split": {
        **images("{label}/{n}.png", range(8)),
        "train.csv": table("file,label", "{n}.png,{label}"),
        "test.csv": table("file,label", "{n}.png,{label}", TEST),
    },
    "class folders with a column of splits": {
        **images("{label}/{n}.png", range(8)),
        "data.csv": table("file,label,split", "{n}.png,{label},train")
        + table("", "{n}.png,{label},test", TEST),
    },
    "folders that look like classes in one split": {
        **images("part0/{n}.png", [0, 1, 4, 6]),
        **images("part1/{n}.png", [2, 3, 5, 7]),
        "train.csv": table("file,label", "{n}.png,{label}"),
        "test.csv": table("file,label", "{n}.png,{label}", TEST),
    },
    "bytes in parquet": {
        "data/train-00000-of-00002.parquet": parquet([0, 1]),
        "data/train-00001-of-00002.parquet": parquet([2, 3]),
        "data/test-00000-of-00001.parquet": parquet(TEST),
    },
}
LAYOUTS = {
    **WITH_SPLITS,
    "paths": listing("images/{n}.png"),
    "bare names": listing("{n}.png"),
    "ids that lost their zeros": listing("{n}", "images/00{n}.PNG"),
    "backslashes": listing(r".\images\{n}.png"),
    "paths of another machine": listing(r"C:\Users\me\photos\{n}.png"),
    "another suffix": listing("{n}.jpg"),
    "decomposed accents": listing("\xe9 {n}.png", "e\u0301 {n}.png"),
    "a table in a folder of its own": listing("images/{n}.png", name="notes/all.csv"),
    "a table in each folder, with the same ids": {
        **{f"part{n // 2}/images/{n % 2}.png": FILES[n] for n in TRAIN},
        **{f"part{n}/metadata.csv": table("id,label", "{n},{label}", [0, 1]) for n in (0, 1)},
    },
    "folders that are no classes": {
        **listing("{n}.png", "part1/{n}.png"),
        "part1/3.png": None,
        "part2/3.png": FILES[3],
    },
    "a workbook": {**images("images/{n}.png"), "labels.xlsx": workbook()},
    "compressed": {
        **images("{n}.png"),
        "labels.csv.gz": gzip.compress(table("file;label", "{n}.png;{label}")),
    },
    "class folders that the table numbers": {
        **images("{label}/{n}.png"),
        "labels.csv": table("file,label", "{label}/{n}.png,is {label}"),
    },
}


@pytest.mark.parametrize("kind", LAYOUTS)
def test_each_image_gets_the_label_of_its_row(tmp_path, caplog, kind):
    write(tmp_path, LAYOUTS[kind])
    source = opened(tmp_path)
    layout = source.survey(IMAGES)
    assert examples(source, layout) == expected(TRAIN)
    if kind in WITH_SPLITS:
        later = opened(tmp_path, "test")
        assert examples(later, layout) == expected(TEST)
        assert later.fingerprint() != source.fingerprint()
    assert not layout.warnings
    assert not [record for record in caplog.records if record.levelno > logging.INFO]


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("ids beside split folders", "train.csv"),
        ("bare names", "labels.csv"),
        ("a workbook", "labels.xlsx"),
        ("bytes in parquet", "data/train-*"),
    ],
)
def test_the_table_may_be_named_and_needs_no_model(tmp_path, kind, name):
    spec = write(tmp_path, LAYOUTS[kind]) / name
    options = {"label_column": "breed"} if "ids" in kind else {}
    source = opened(spec, **options)
    assert examples(source, source.survey(IMAGES)) == expected(TRAIN)
    assert detect(str(spec), ReaderOptions(**options)).form is Form.PHOTOS


def test_predicting_reads_the_test_images_or_the_rows_of_a_named_table(tmp_path):
    write(tmp_path, LAYOUTS["ids beside split folders"])
    layout = opened(tmp_path).survey(IMAGES)
    for spec in (tmp_path, tmp_path / "sample_submission.csv"):
        assert ids(opened(spec, "test"), layout) == [f"{tmp_path}/test/{i}.png" for i in range(4)]


@pytest.mark.parametrize(
    ("contents", "warning"),
    [
        ({**listing("{n}.png"), "images/9.png": FILES[7]}, "lists it): {}/images/9.png"),
        ({**listing("{n}.png"), "images/labels.png": FILES[7]}, "lists it): {}/images/labels.png"),
        (
            {**images("{label}/{n}.png"), "notes.csv": table("file,by", "{n}.png,me")},
            "the classes come from the folders",
        ),
        (
            {**images("{label}/{n}.png"), "out.csv": table("id,label", "{n}.png,cat")},
            "disagrees with the class folders",
        ),
    ],
)
def test_what_is_not_used_is_named(tmp_path, contents, warning):
    source = opened(write(tmp_path, contents))
    layout = source.survey(IMAGES)
    assert examples(source, layout) == expected(TRAIN)
    assert [warning.format(tmp_path) in one for one in layout.warnings] == [True]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        ({**listing("{n}.png"), "images/2.png": None}, r"csv, line 4: .*2\.png: no such file"),
        ({**WITH_SPLITS["ids beside split folders"], "train/2.png": None}, "line 4: .*no such"),
        ({**listing("a/{n}.png", "a/{n}.png"), "a/2.png": None, "b/2.png": FILES[2]}, "no such"),
        ({**listing("{n}.png", "a/{n}.png"), "b/2.png": FILES[2]}, r"could be .*a/2\.png or"),
        ({**listing("{n}.png", name="a.csv"), **listing("{n}", name="b.csv")}, "several tables"),
        ({**images("a/{n}.png"), "a.csv": table("file,label", "{n}.png,cat")}, "only one class"),
        (images("images/{n}.png"), "only one class, 'images'"),
    ],
)
def test_what_cannot_be_labelled_rightly_is_refused(tmp_path, contents, cause):
    with pytest.raises(DataError, match=cause):
        opened(write(tmp_path, contents)).survey(IMAGES)


def test_a_run_of_edition_1_keeps_its_examples(tmp_path):
    old = dataclasses.replace(IMAGES, edition=1)
    write(tmp_path / "a", LAYOUTS["paths"])
    assert {label for _, label in examples(opened(tmp_path / "a", wanted=old), LAYOUT)} == {
        "images"
    }
    merged = write(tmp_path / "b", LAYOUTS["one table for two folders"]) / "metadata.csv"
    source = opened(merged, wanted=old)
    assert examples(source, source.survey(old)) == expected(range(8))


@pytest.mark.parametrize(("format", "suffix"), [("zip", "zip"), ("gztar", "tar.gz")])
def test_an_archive_is_read_as_its_folder_under_its_own_name(tmp_path, caplog, format, suffix):
    contents = {**images("train/{label}/{n}.png"), **images("val/{label}/{n}.png", TEST)}
    folder = write(tmp_path / "a", {**contents, "notes.txt": b"mine"})
    archive = shutil.make_archive(str(tmp_path / "photos"), format, folder)
    source = opened(archive)
    layout = source.survey(IMAGES)
    assert (source.name, source.fingerprint()) == ("photos", opened(folder).fingerprint())
    assert examples(opened(f"{archive}/val"), layout) == expected(TEST)
    (rows,) = opened(archive, "test").read(layout, labelled=False)
    assert rows.ids[0] == f"{tmp_path}/photos.{suffix}/val/cat/4.png"
    assert [*layout.warnings] == [f"left out (not an image): {archive}/notes.txt"]
    assert layout.warnings[0] in caplog.messages
    assert detect(archive, ReaderOptions()).form is Form.PHOTOS
    with pytest.raises(DataError, match=f"^{archive}/test: no such file"):
        opened(f"{archive}/test")
