import gzip
import io
import json
import sys
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from input_fns.errors import DataError
from input_fns.sources import open_source
from input_fns.sources.source import ColumnSpec, ReaderOptions

CORPUS = ColumnSpec(("text",), label_kind=None)
LINES = ["text", '  "Café", she said,\tand left. ', "", "1,2,3", "<html>"]
TEXT = "".join(line + "\n" for line in LINES)


def opened(spec, part="train", **options):
    return open_source(str(spec), ReaderOptions(**options), CORPUS, part)


def texts(source, layout=None):
    layout = layout or source.survey(CORPUS)
    return [text for rows in source.read(layout, labelled=False) for text in rows.inputs["text"]]


SAVED = {
    "plain": TEXT.encode(),
    "no last line end": TEXT[:-1].encode(),
    "windows": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": TEXT.replace("\n", "\r").encode(),
    "utf-16": TEXT.encode("utf-16"),
    "cp1252": TEXT.encode("cp1252"),
    "decomposed": unicodedata.normalize("NFD", TEXT).encode(),
    "gzip": gzip.compress(TEXT.encode()),
}


@pytest.mark.parametrize("how", SAVED)
def test_lines_keep_their_white_space_and_commas_however_the_file_was_saved(how, tmp_path):
    (tmp_path / "book.txt").write_bytes(SAVED[how])
    source = opened(tmp_path / "book.txt")
    assert texts(source) == LINES
    layout = source.survey(CORPUS)
    assert (layout.rows, layout.inputs[0].missing, layout.label_counts) == (5, 1, {})


def test_a_folder_is_read_in_order_with_its_markdown_but_not_its_readme(tmp_path):
    for name in ("b.md", "a.txt", "c/d.rst", "README.md", ".hidden.md", "cover.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    assert texts(opened(tmp_path)) == ["a.txt", "b.md", "c/d.rst"]
    assert texts(opened(tmp_path / "[ab].*")) == ["a.txt", "b.md"]


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl", "rows.parquet"])
def test_a_column_of_a_table_gives_one_text_a_row_and_is_remembered(name, tmp_path):
    rows = [{"n": "a", "body": "one, two\nthree"}, {"n": "b", "body": "four"}]
    (tmp_path / "rows.csv").write_text('n,body\na,"one, two\r\nthree"\nb,four\n')
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "rows.parquet")
    with pytest.raises(DataError, match=r"has no column 'text'.*--text_column"):
        opened(tmp_path / name).survey(CORPUS)
    layout = opened(tmp_path / name, text_column="body", id_column="n").survey(CORPUS)
    (read,) = opened(tmp_path / name).read(layout, labelled=False)
    assert (list(read.inputs["text"]), read.ids) == ([row["body"] for row in rows], ["a", "b"])


def test_format_text_reads_whole_lines_whatever_the_name(tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n1,2\n")
    assert texts(opened(tmp_path / "rows.csv", format="text")) == ["a,b", "1,2"]


def test_standard_input_is_lines(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    assert texts(opened("-"), opened("sample:prose").survey(CORPUS)) == LINES


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "holds no text"), (b" \n\n", "holds no text"), (b"PK\x03\x04..", "cannot be unpacked")],
)
def test_a_file_without_text_is_refused(content, cause, tmp_path):
    (tmp_path / "book.txt").write_bytes(content)
    with pytest.raises(DataError, match=f"book.txt: {cause}"):
        opened(tmp_path / "book.txt").survey(CORPUS)


def test_the_parts_of_the_sample_share_no_sentence():
    train, test = (texts(opened("sample:prose", part)) for part in ("train", "test"))
    assert (len(train), len(test), len({*train, *test})) == (2400, 600, 3000)
