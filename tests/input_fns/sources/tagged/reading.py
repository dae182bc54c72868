"""Tagged files, written and read."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet

from input_fns.sources import detection
from input_fns.sources.forms import TAGGED
from input_fns.sources.source import ColumnSpec, ReaderOptions
from input_fns.sources.tagged.sentence import Sentence
from input_fns.sources.tagged.source import TaggedSource, open_tagged

WANTED = ColumnSpec(("tokens",), label_kind="tags")


def opened(folder, content, name="data.txt", **options):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return open_tagged(str(path), ReaderOptions(**options), WANTED, "train")


def contents(source, layout=None, labelled=True):
    """Each input's sentences, and then the tags."""
    layout = layout or source.survey(WANTED)
    blocks = list(source.read(layout, labelled=labelled))
    inputs = [[one for rows in blocks for one in rows.inputs[c.name]] for c in layout.inputs]
    return [*inputs, [one for rows in blocks for one in rows.labels]] if labelled else inputs


def layout_of(tags):
    columns = ({"tokens": ["word"] * len(one), "tags": list(one)} for one in tags)
    sentences = [Sentence("made up", "row", "lists", one) for one in columns]
    return TaggedSource("made-up", "made up", lambda *_: sentences, str, ReaderOptions()).survey(
        WANTED
    )


def is_for_the_tagger(folder, content, name="data.txt"):
    opened(folder, content, name)
    return detection.detect(str(folder / name), ReaderOptions()) == TAGGED


def as_csv(rows, delimiter=",", **style):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, **style).writerows(rows)
    return file.getvalue()


def as_json_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def as_parquet(rows):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pylist(list(rows)), file)
    return file.getvalue()
