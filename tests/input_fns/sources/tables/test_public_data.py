"""The public data sets as published, against a plain reading of each."""

import numpy as np
import pytest

from input_fns.errors import DataError
from tests.input_fns.sources.tables.reading import ONE_INPUT, TEXTS, kinds, later, save, train


def fields(path, delimiter, encoding="utf-8"):
    lines = path.read_bytes().decode(encoding).split("\n")
    return [[cell.strip() for cell in line.split(delimiter)] for line in lines if line]


@pytest.mark.parametrize("skip_rows", [None, 1])
def test_adult_is_usable_as_published(shared_data, skip_rows):
    names = (*(f"c{n}" for n in range(14)), "label")
    layout, _ = train(shared_data / "adult/adult.data", column_names=names)
    assert layout.label_counts == {"<=50K": 24720, ">50K": 7841}
    assert (list(kinds(layout).values()).count("number"), layout.warnings) == (6, ())
    path, dotless = shared_data / "adult/adult.test", {"<=50K.": "<=50K", ">50K.": ">50K"}
    columns = later(path, layout, labelled=True, label_map=dotless, skip_rows=skip_rows)
    rows = fields(path, ",")[1:]
    assert columns["c2"] == [float(row[2]) for row in rows]
    assert columns["c1"] == [row[1].replace("?", "") for row in rows]
    assert columns["y"] == [row[14].rstrip(".") for row in rows]


@pytest.mark.parametrize(
    ("name", "names", "rows"),
    [
        ("sms_spam/SMSSpamCollection", ("label", "text"), 5574),
        ("sst2/dev.tsv", ("text", "label"), 872),
    ],
)
def test_headerless_texts_keep_every_row_and_quote(shared_data, name, names, rows):
    with pytest.raises(DataError, match=f"--column_names={','.join(names)}$"):
        train(shared_data / name, TEXTS)
    layout, columns = train(shared_data / name, TEXTS, column_names=names)
    assert layout.rows == rows
    assert columns["text"] == [row[names.index("text")] for row in fields(shared_data / name, "\t")]


def test_penguins_needs_only_its_label(shared_data):
    path = shared_data / "penguins/penguins.csv"
    with pytest.raises(DataError, match=r"--label_column=species \(candidates: .*'sex'"):
        train(path)
    layout, _ = train(path, label_column="species")
    assert [column.missing for column in layout.inputs] == [0, 2, 2, 2, 2, 11, 0]
    assert (layout.rows, layout.warnings) == (344, ())


def test_sick_is_a_pair(shared_data):
    layout, _ = train(
        shared_data / "sick/SICK_train.txt", TEXTS, label_column="entailment_judgment"
    )
    path = shared_data / "sick/SICK_test_annotated.txt"
    _, first, second, _, labels = map(list, zip(*fields(path, "\t")[1:], strict=True))
    expected = {"sentence_A": first, "sentence_B": second, "y": labels}
    assert later(path, layout, labelled=True) == expected


def test_japanese_vowels_needs_no_flags(shared_data):
    path = shared_data / "japanese_vowels/JapaneseVowels_TRAIN.ts"
    _, columns = train(path, ONE_INPUT)
    rows = fields(path, ":")[-270:]
    assert columns["y"] == [row[-1] for row in rows]
    for sequence, row in zip(columns["sequence"], rows, strict=True):
        channels = np.array([channel.split(",") for channel in row[:-1]], float)
        np.testing.assert_allclose(sequence, channels.T, rtol=1e-6)


def test_trec_as_tsv_survives_its_latin_1_byte(shared_data, tmp_path):
    lines = (shared_data / "trec/train_5500.label").read_bytes().splitlines()
    rows = [line.split(b":")[0] + b"\t" + line.split(b" ", 1)[1] for line in lines]
    path = save(tmp_path, b"\n".join([b"label\ttext", *rows]), "trec.tsv")
    layout, columns = train(path, ONE_INPUT)
    assert columns["text"] == [row[1] for row in fields(path, "\t", "latin-1")[1:]]
    assert "line 67: is not UTF-8" in layout.warnings[0]
