import csv
import gzip
import io
import random
import re
import shlex
import unicodedata

import pytest

from input_fns.errors import DataError
from input_fns.sources.tables import limits
from tests.input_fns.sources.tables.reading import ONE_INPUT, later, save, train

CLEAN = "size,city,label\n1.5,Zürich,yes\n,Bern,no\n1234.25,,no\n"
EXPECTED = {"size": [1.5, None, 1234.25], "city": ["Zürich", "Bern", ""], "y": ["yes", "no", "no"]}
SEMICOLONS = CLEAN.replace(",", ";")
SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "semicolons": SEMICOLONS,
    "bars": CLEAN.replace(",", "|"),
    "decimal comma": SEMICOLONS.replace(".", ","),
    "thousands points": SEMICOLONS.replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": SEMICOLONS.replace(".", ",").replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1234.25", '"$1,234.25"'),
    "sep line": "sep=;\n" + SEMICOLONS,
    "title": "Sales, 2024\n\n" + CLEAN,
    "title with a column's name": "Class,Report\n\n" + CLEAN,
    "padded title": "Sales,,\n,,\n" + CLEAN,
    "comments": "# made by, a, tool\n\n" + CLEAN,
    "empty rows": CLEAN.replace("yes\n", "yes\n\n,,\n  \n") + ",,\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "spaces before quotes": re.sub(r"[^,\n]+", r' "\g<0>"', CLEAN),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in rows": CLEAN.replace("no\n", "no,\n"),
    "missing": CLEAN.replace("\n,", "\nN/A,").replace(",,", ",?,"),
    "spreadsheet error": CLEAN.replace("\n,", "\n#DIV/0!,").replace(",,", ",NULL,"),
    "header again": CLEAN.replace("yes\n", "yes\nsize,city,label\n"),
    "pandas index": ",size,city,label\n0,1.5,Zürich,yes\n1,,Bern,no\n2,1234.25,,no\n",
    "r row names": "size,city,label\n1,1.5,Zürich,yes\n2,,Bern,no\n3,1234.25,,no\n",
    "aligned": "size     city    label\n 1.5   Zürich  yes\n NA   Bern  no\n1234.25 NA   no\n",
}


@pytest.mark.both_versions
@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_rows(tmp_path, form):
    path = save(tmp_path, SAVED_AS[form], "data")
    assert train(path)[1] == EXPECTED
    layout, _ = train(save(tmp_path, CLEAN))
    assert later(path, layout, labelled=True) == EXPECTED


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("block", [97, 1 << 20])
def test_whatever_the_csv_module_writes_is_read_back(tmp_path, monkeypatch, delimiter, block):
    monkeypatch.setattr(limits, "BLOCK_BYTES", block)
    rng = random.Random(0)
    pieces = ["word", "é日", " ", ",", ";", '"', "\n", "\n\n", "\\", "'"]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(8))) for _ in range(200)]
    text = io.StringIO()
    rows = [["label", "text"], *([n % 2, text] for n, text in enumerate(texts))]
    csv.writer(text, delimiter=delimiter).writerows(rows)
    _, columns = train(save(tmp_path, text.getvalue().encode("utf-8-sig")), ONE_INPUT)
    assert columns["text"] == [text.strip() for text in texts]


@pytest.mark.parametrize(
    "texts",
    [
        ['"opens here', "between", 'closes here"', "after"],
        ['"never closed', "b", "c", "d"],
        ['"Hi" she said', '5" disk', '"whole"', 'a "b" c'],
    ],
)
def test_a_stray_quote_in_a_tsv_swallows_no_rows(tmp_path, texts):
    content = "label\ttext\n" + "".join(f"{n % 2}\t{text}\n" for n, text in enumerate(texts))
    assert train(save(tmp_path, content, "a.tsv"), ONE_INPUT)[1]["text"] == texts


def test_a_quoted_cell_of_two_lines_in_the_middle_of_a_tsv_is_one_cell(tmp_path):
    content = "id\ttext\tlabel\n" + '1\t"two\nlines"\ta\n2\t"and\nmore"\tb\n' * 3
    columns = train(save(tmp_path, content, "a.tsv"), ONE_INPUT)[1]
    assert columns["text"] == ["two\nlines", "and\nmore"] * 3


def test_stray_and_backslashed_quotes_in_a_csv_lose_nothing(tmp_path):
    content = 'label,text\na,"say \\"hi\\", ok"\nb,5" disk\na,"open\nb,last\n'
    layout, columns = train(save(tmp_path, content), ONE_INPUT)
    assert columns["text"] == ['say "hi", ok', '5" disk', '"open', "last"]
    assert "line 4: a quote is never closed" in layout.warnings[0]


def test_quotes_that_join_rows_of_a_csv_are_pointed_out(tmp_path):
    layout, _ = train(save(tmp_path, 'label,text\na,"x\nb,y\na,z"\nb,w\n'), ONE_INPUT)
    assert "line 2: quotes join 3 lines" in layout.warnings[0]


@pytest.mark.parametrize("block", [16, 1 << 20])
@pytest.mark.parametrize(("row", "cells"), [("b,x,y", "3 cells"), ("b", "1 cell")])
def test_a_ragged_row_is_named_by_its_real_line(tmp_path, monkeypatch, block, row, cells):
    monkeypatch.setattr(limits, "BLOCK_BYTES", block)
    content = f'Title\n\nlabel,text\na,"two\nlines"\n\nb,x\n{row}\na,z\n'
    with pytest.raises(DataError, match=f"data.csv, line 8: has {cells} where the table has 2"):
        train(save(tmp_path, content), ONE_INPUT)


def test_another_script_needs_its_encoding_once(tmp_path):
    path = save(tmp_path, "label,text\nда,привет мир\nнет,пока\n".encode("cp1251"))
    assert re.search("line 2: .*ïðèâåò.*--encoding", train(path, ONE_INPUT)[0].warnings[0])
    with pytest.raises(DataError, match="line 2: is not valid utf-8"):
        train(path, ONE_INPUT, encoding="utf-8")
    layout, columns = train(path, ONE_INPUT, encoding="cp1251")
    assert later(path, layout)["text"] == columns["text"] == ["привет мир", "пока"]
    assert later(save(tmp_path, "text\nмир\n", "utf8.csv"), layout)["text"] == ["мир"]


@pytest.mark.parametrize("block", [7, 1 << 20])
def test_each_line_of_a_file_that_two_programs_wrote_keeps_its_letters(
    tmp_path, monkeypatch, block
):
    monkeypatch.setattr(limits, "BLOCK_BYTES", block)
    content = "label,text\na,日本 é\n".encode() + "b,€5 café\n".encode("cp1252") + b"a,\x81x\n"
    layout, columns = train(save(tmp_path, content), ONE_INPUT)
    assert columns["text"] == ["日本 é", "€5 café", "\x81x"]
    assert "line 3: is not UTF-8" in layout.warnings[0]


@pytest.mark.parametrize(("flag", "mark"), [("::", "::"), ("tab", "\t"), ("§", "§")])
def test_any_delimiter_can_be_named_and_is_remembered(tmp_path, flag, mark):
    path = save(tmp_path, CLEAN.replace(",", mark))
    layout, columns = train(path, delimiter=flag)
    assert columns == later(path, layout, labelled=True) == EXPECTED


@pytest.mark.parametrize("label", [None, "it's $HOME", "no"])
def test_a_headerless_file_is_answered_with_a_flag_that_works(tmp_path, label):
    path = save(tmp_path, "1,red,no\n2,red,yes\n3,blue,no\n")
    with pytest.raises(DataError, match="line 1: holds data") as error:
        train(path, label_column=label)
    (flag,) = shlex.split(str(error.value).partition("such as ")[2])
    names = tuple(flag.removeprefix("--column_names=").split(","))
    assert train(path, label_column=label, column_names=names)[1]["y"] == ["no", "yes", "no"]


def test_a_cell_that_spells_a_column_name_does_not_make_a_header(tmp_path):
    path = save(tmp_path, "a\ttext\nb\tlabel\ntarget\tother words\n")
    layout, columns = train(path, ONE_INPUT, column_names=("label", "text"))
    assert columns["text"] == ["text", "label", "other words"]
    assert later(path, layout, labelled=True) == columns


def test_column_names_never_turn_a_header_into_a_row(tmp_path):
    names = ("size", "city", "label")
    assert train(save(tmp_path, CLEAN), column_names=names)[1] == EXPECTED
    assert (
        train(save(tmp_path, CLEAN.replace("size,city", "a,b")), column_names=names)[1] == EXPECTED
    )
    path = save(tmp_path, CLEAN.replace("size,city,label", "a,b,c"))
    with pytest.raises(DataError, match=r"looks like a header.*--skip_rows=1"):
        train(path, column_names=names)
    assert train(path, column_names=names, skip_rows=1)[1] == EXPECTED
    path = save(tmp_path, "v1,v2\n" + "ham,see you soon\nspam,win a prize\n" * 20)
    with pytest.raises(DataError, match="--skip_rows=1"):
        train(path, ONE_INPUT, column_names=("label", "text"))


def test_a_title_above_headerless_rows_is_skipped_aloud_or_refused(tmp_path):
    rows, names = CLEAN.partition("\n")[2], ("size", "city", "label")
    for title in ("My sales\n", "My sales,,\n,,\n"):
        layout, columns = train(save(tmp_path, title + rows), column_names=names)
        assert columns == EXPECTED
        assert "skipped line 1" in layout.warnings[0]
    with pytest.raises(DataError, match="--skip_rows=1"):
        train(save(tmp_path, "Sales, 2024\n" + rows), column_names=names)


def test_skip_rows_never_eats_a_row_unannounced(tmp_path, caplog):
    rows, names = CLEAN.partition("\n")[2], ("size", "city", "label")
    layout, _ = train(save(tmp_path, "junk\n" + rows), column_names=names, skip_rows=1)
    assert not layout.warnings
    path = save(tmp_path, rows, "eval.csv")
    assert later(path, layout, labelled=True) == EXPECTED
    assert later(path, layout, labelled=True, skip_rows=1)["y"] == ["no", "no"]
    assert "eval.csv, line 1: looks like a row of data" in caplog.text


def test_a_long_preamble_is_skipped_in_later_files_that_have_it(tmp_path):
    path = save(tmp_path, "note\n" * 300 + CLEAN)
    layout, _ = train(path, skip_rows=300)
    assert later(path, layout, labelled=True) == EXPECTED
    assert later(save(tmp_path, CLEAN, "b.csv"), layout, labelled=True) == EXPECTED


def test_columns_of_one_name_are_both_kept(tmp_path):
    layout, columns = train(save(tmp_path, "x,x,label\n1,2,a\n3,4,b\n"))
    assert (columns["x"], columns["x_2"]) == ([1, 3], [2, 4])
    assert "several columns are named 'x'" in layout.warnings[0]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("label,text\na," + "x" * 5000 + "\n", "line 2: is longer than the limit"),
        ('label,text\na,b\nb,"' + "x\n" * 3000, "line 3: a quote opens a cell that is longer"),
        ("label" + ",x" * 60 + "\n", "61 columns, over the limit of 50"),
        ("", "no rows of data"),
        ("label,text\n", "no rows of data"),
        ("just some words\nand more\n", "no column of labels"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged or cut short"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_is_refused_with_the_cause(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 512)
    monkeypatch.setattr(limits, "LINE_BYTES", 2048)
    monkeypatch.setattr(limits, "COLUMNS", 50)
    with pytest.raises(DataError, match=cause):
        train(save(tmp_path, content), ONE_INPUT)
