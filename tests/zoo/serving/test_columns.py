"""Predictions by column are written exactly as the standard library writes them by row."""

import csv
import io
import json

import numpy as np
import pytest

from zoo.display.json_values import to_json
from zoo.serving import output
from zoo.serving.columns import PredictionColumns

TEXTS = ["", "plain", 'a "b", c', "two\r\nlines", "é\\\x00", "-12", "{x}"]


def floats(dtype):
    random = np.random.default_rng(0)
    edges = np.array([0, -0.0, 1, -7, 1e-4, 1e-5, 1e-7, 1e9, 1e10, 1e16, 1e22, 2**24], dtype)
    spread = random.normal(size=3000) * 10.0 ** random.integers(-12, 20, 3000)
    beside = [np.nextafter(edges, dtype(end)) for end in (-np.inf, np.inf)]
    return np.concatenate([edges, *beside, spread.astype(dtype)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("more", [[], [np.nan, np.inf, -np.inf]])
def test_files_are_those_of_json_and_csv(tmp_path, dtype, more):
    values = np.append(floats(dtype), np.array(more, dtype))
    labels = np.resize(np.array([*(one.encode() for one in TEXTS), b"\xff"], object), len(values))
    pairs = list(zip(to_json("", labels), to_json("", values), strict=True))
    rows = [{"label": label, "odds": {'é"': value}} for label, value in pairs]
    table = io.StringIO()
    csv.writer(table, quoting=csv.QUOTE_NONNUMERIC).writerows([("label", 'odds.é"'), *pairs])
    lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    for batch in (rows, PredictionColumns({"label": labels, "odds": {'é"': values}})):
        for name, expected in (("out.csv", table.getvalue()), ("out.jsonl", lines)):
            assert output.write(str(tmp_path / name), [[], batch]) == len(rows)
            assert (tmp_path / name).read_bytes() == expected.encode()


def test_a_late_id_may_be_a_formula_or_no_utf8(tmp_path):
    value = {"value": np.array([0.5], np.float32)}
    batches = [value, {"id": np.array(["=\udcff"], object), **value}]
    output.write(str(tmp_path / "out.csv"), map(PredictionColumns, batches))
    assert (tmp_path / "out.csv").read_text() == '"id","value"\n"",0.5\n"\'=\\udcff",0.5\n'
    assert output.json_lines(PredictionColumns(batches[1])) == '{"id": "=\\udcff", "value": 0.5}\n'
