import pytest
import tensorflow_datasets as tfds
from tensorflow_datasets import features

from input_fns.errors import DataError
from input_fns.sources.source import ColumnSpec
from tests.input_fns.sources.tagged.reading import WANTED, contents
from tests.input_fns.sources.tfds.sets import build, opened, read

CORPUS = ColumnSpec(("text",), label_kind=None)


def test_a_text_feature_is_read_as_lines(tmp_path):
    rows = [{"title": "One", "body": "ANNA:\n Yes.\n\n"}, {"title": "Two", "body": "No."}]
    build(tmp_path, "plays", {"title": features.Text(), "body": features.Text()}, {"train": rows})
    with pytest.raises(DataError, match="set --text_column to one of body, title"):
        opened(tmp_path, "plays", CORPUS)
    layout, inputs, labels = read(opened(tmp_path, "plays", CORPUS, text_column="body"), CORPUS)
    assert (layout.rows, inputs, labels) == (4, {"text": ["ANNA:", " Yes.", "", "No."]}, [])


TOKENS = [["Zoë", "Berg", "ran"], ["Go", "!"]]
POS = [["NNP", "NNP", "VB"], ["VB", "."]]
NER = [["B-PER", "I-PER", "O"], ["O", "O"]]


def test_a_set_shaped_like_conll2003_gives_its_entities_by_name(tmp_path):
    def classes(*names):
        return tfds.features.Sequence(tfds.features.ClassLabel(names=names))

    features = {
        "tokens": tfds.features.Sequence(tfds.features.Text()),
        "pos": classes(".", "NNP", "VB"),
        "ner": classes("O", "B-PER", "I-PER"),
    }
    rows = [dict(zip(features, row, strict=True)) for row in zip(TOKENS, POS, NER, strict=True)]
    build(tmp_path, "news", features, {"train": rows, "test": rows[1:]})

    source = opened(tmp_path, "news", WANTED)
    assert contents(source) == [TOKENS, NER]
    later = opened(tmp_path, "news", WANTED, "test")
    assert contents(later, source.survey(WANTED)) == [TOKENS[1:], NER[1:]]
    assert contents(opened(tmp_path, "news", WANTED, label_column="pos")) == [TOKENS, POS]
    asked = opened(tmp_path, "news", WANTED, column_types={"pos": "category"})
    assert contents(asked) == [TOKENS, POS, NER]
