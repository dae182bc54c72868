"""Writing a small file and reading it back, for the tests of every format."""

import csv
import dataclasses
import io

import numpy as np

from input_fns import typed_json
from input_fns.sources import open_source
from input_fns.sources.source import ColumnSpec, Layout, ReaderOptions
from input_fns.sources.tables.source import open_table

TABLE = ColumnSpec(("number", "category"))
ONE_INPUT = ColumnSpec(("text", "sequence"), 1)
TEXTS = ColumnSpec(("text",), 2, models_for=lambda kind, **_: f"a_model_of_{kind}")


def save(folder, content, name="data.csv"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def table(folder, delimiter=",", **columns):
    """A file of these columns; unless given, labels are a, b, a, ..."""
    rows = len(next(iter(columns.values())))
    columns.setdefault("label", ["ab"[n % 2] for n in range(rows)])
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerows([columns, *zip(*columns.values(), strict=True)])
    return save(folder, text.getvalue())


def as_edition_1(layout):
    return dataclasses.replace(layout, edition=1)


def plain(value):
    if isinstance(value, np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, np.floating):
        assert value.dtype == np.float32
        return None if np.isnan(value) else float(str(value))
    return value


def collect(batches):
    """Every column as a list, with None for NaN; labels and ids go under "y" and "ids"."""
    columns = {}
    for rows in batches:
        for name, values in {**rows.inputs, "y": rows.labels, "ids": rows.ids}.items():
            if values is not None:
                assert len(values) == len(rows)
                columns.setdefault(name, []).extend(map(plain, values))
    return columns


def train(path, wanted=TABLE, **options):
    source = open_source(str(path), ReaderOptions(**options), wanted, "train")
    layout = source.survey(wanted)
    columns = collect(source.read(layout, labelled=True))
    assert len(columns["y"]) == layout.rows
    return layout, columns


def later(path, layout, *, labelled=False, **options):
    stored = typed_json.load(Layout, typed_json.dump(layout))
    source = open_table(str(path), ReaderOptions(**options), part="test")
    return collect(source.read(stored, labelled=labelled))


def kinds(layout):
    return {column.name: column.kind for column in layout.inputs}
