"""Images whose labels are numbers or sets: listed in a table, or in folders of such names."""

import pytest
from PIL import Image

from input_fns.errors import DataError
from input_fns.sources import open_source
from input_fns.sources.source import ColumnSpec, ReaderOptions
from tests import made_up

IMAGES = ColumnSpec(("image",), 1)


def picture(path, shade):
    path.parent.mkdir(exist_ok=True)
    Image.new("L", (6, 4), shade).save(path)
    return path.read_bytes()


def read(spec, **options):
    source = open_source(str(spec), ReaderOptions(**options), IMAGES, "train")
    layout = source.survey(IMAGES)
    (rows,) = source.read(layout, labelled=True)
    return source, layout, rows


def test_a_table_gives_each_listed_image_its_labels(tmp_path):
    files = [picture(tmp_path / "photos" / f"{n}.png", 9 * n) for n in range(12)]
    rows = [{"age": 2.5 * n, "file": f"photos/{n}.png", "hat": "ny"[n % 2]} for n in range(12)]
    table = made_up.write_rows(tmp_path / "faces.csv", rows)
    source, layout, found = read(table, label_columns=("age", "hat"))
    assert layout.inputs[0].shape == (4, 6, 1)
    assert found.inputs["image"] == files
    assert found.labels == [(row["age"], row["hat"]) for row in rows]

    new = made_up.write_rows(tmp_path / "new.csv", [{"file": "photos/3.png"}])
    (later,) = open_source(str(new), ReaderOptions(), IMAGES, "test").read(layout, labelled=False)
    assert later.inputs["image"] == [files[3]]

    before = source.fingerprint()
    picture(tmp_path / "photos" / "0.png", 200)
    assert source.fingerprint() != before
    (tmp_path / "photos" / "5.png").unlink()
    with pytest.raises(DataError, match=r"5\.png: no such file"):
        read(table, label_column="age")


def test_the_names_of_folders_are_numbers_or_sets_on_request(tmp_path):
    for name in ("1,2", "7"):
        picture(tmp_path / name / "a.png", 0)
    assert read(tmp_path)[2].labels == ["1,2", "7"]
    assert read(tmp_path, task="multilabel")[2].labels == [("1", "2"), ("7",)]
    assert read(tmp_path, column_types={"label": "multilabel"})[2].labels == [("1", "2"), ("7",)]
    assert read(tmp_path, task="regression", label_map={"1,2": "3.5"})[2].labels == [3.5, 7.0]
    with pytest.raises(DataError, match="for several targets, name a CSV file"):
        read(tmp_path, label_columns=("a", "b"))
