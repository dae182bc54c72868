import pytest
from tensorflow_datasets import features

from input_fns.errors import DataError
from input_fns.sources.source import ColumnSpec
from tests.input_fns.sources.tfds.sets import build, opened, read

CORPUS = ColumnSpec(("text",), label_kind=None)


def test_a_text_feature_is_read_as_lines(tmp_path):
    rows = [{"title": "One", "body": "ANNA:\n Yes.\n\n"}, {"title": "Two", "body": "No."}]
    build(tmp_path, "plays", {"title": features.Text(), "body": features.Text()}, {"train": rows})
    with pytest.raises(DataError, match="set --text_column to one of body, title"):
        opened(tmp_path, "plays", CORPUS)
    layout, inputs, labels = read(opened(tmp_path, "plays", CORPUS, text_column="body"), CORPUS)
    assert (layout.rows, inputs, labels) == (4, {"text": ["ANNA:", " Yes.", "", "No."]}, [])
