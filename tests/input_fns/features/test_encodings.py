import gzip

import numpy as np
import pytest
import tensorflow as tf

from input_fns import batches
from input_fns.errors import DataError
from input_fns.features.number import piecewise_linear
from input_fns.tokenizers import vocabulary, word_vectors
from input_fns.tokenizers import words as tokenizer
from tests.input_fns.prepared import prepared


def features_of(schema, shards):
    return next(iter(batches.evaluation_input_fn(shards, schema, batch_size=10_000)()))[0]


def test_numbers_are_piecewise_linear_and_a_missing_one_is_flagged(tmp_path):
    numbers = np.random.default_rng(0).lognormal(size=400).astype(np.float32)
    rows = [{"x": float(x), "label": "ab"[i % 2]} for i, x in enumerate(numbers)]
    schema, _, _ = prepared(tmp_path, [*rows, {"x": None, "label": "a"}], number_bins=4)
    fitted = schema.features[0].fitted.number_bins
    edges = fitted[0].edges
    np.testing.assert_allclose([np.mean(numbers <= e) for e in edges], np.arange(5) / 4, atol=0.01)

    probes = np.r_[numbers, -1e30, 1e30].astype(np.float32)
    filled = np.stack([np.interp(probes, edges[i : i + 2], [0, 1]) for i in range(4)], axis=1)
    encoded = piecewise_linear(np.r_[probes, np.float32("nan")][:, np.newaxis], fitted).numpy()
    np.testing.assert_allclose(encoded[:-1, :4], filled - filled[:400].mean(0), atol=1e-5)
    assert encoded[-1].tolist() == [0, 0, 0, 0, 1]
    assert not encoded[:-1, 4].any()


def test_a_mostly_zero_column_still_gets_its_bins(tmp_path):
    rows = [{"x": max(0, index - 960) * 1.5, "label": "ab"[index % 2]} for index in range(1000)]
    schema, _, _ = prepared(tmp_path, rows, number_bins=16)
    assert 14 <= len(schema.features[0].fitted.number_bins[0].edges) <= 17


def test_categories_are_apart_by_column_and_a_rare_one_is_unknown(tmp_path):
    cells = [("x", "x"), ("x", "two\nlines"), ("once", "two\nlines"), ("", "x"), ("", "x")]
    rows = [{"a": a, "b": b, "label": "ab"[i % 2]} for i, (a, b) in enumerate(cells)]
    schema, shards, _ = prepared(tmp_path, rows, shuffle=False, min_count=2)
    ids = features_of(schema, shards)["categories"].numpy()
    assert ids[2, 0] == 0
    assert len(np.unique(ids)) == 5
    assert (ids[0, 0], ids[1, 1], ids[3, 0]) == (ids[1, 0], ids[2, 1], ids[4, 0])


def test_a_servers_raw_categories_mean_what_a_files_cells_do(tmp_path):
    cells = ["", "7", "true", "a b"]
    rows = [{"c": cell, "label": "ab"[i % 2]} for i, cell in enumerate(cells)]
    (feature,) = prepared(tmp_path, rows)[0].features

    def ids(raw):
        values = feature.receive({"c": tf.constant(raw)})
        return feature.encode(values, feature.tables())["categories"].numpy().ravel().tolist()

    assert ids(["N/A", "7.0", "TRUE", " a\u00a0b"]) == ids(cells)
    assert len(set(ids([*cells, "new"]))) == 5


def test_sequences_are_standardised_padded_and_cut(tmp_path, caplog):
    sequences = [[[1, 5], [3, 5], [5, 5]], [[7, None]]]
    rows = [{"s": s, "label": label} for s, label in zip(sequences, "ab", strict=True)]
    schema, shards, _ = prepared(tmp_path, rows, "sequence", shuffle=False, max_length=2)
    features = features_of(schema, shards)
    expected = np.array([[[-3, 0], [-1, 0]], [[3, 0], [0, 0]]]) / np.std([1, 3, 5, 7])
    np.testing.assert_allclose(features["sequence"], expected, atol=1e-6)
    assert features["length"].numpy().tolist() == [2, 1]
    assert "max_length" in caplog.text


@pytest.mark.both_versions
def test_the_tokenizer_splits_marks_and_unspaced_scripts_and_survives_any_bytes():
    words = tokenizer.split(tf.constant(["Don't\tpay\u00a0£5,ÉTÉ 日本".encode(), b"\xff", b" "]))
    folded = [word.decode() for word in tokenizer.fold(words.values, True).numpy()]
    assert folded == ["don", "'", "t", "pay", "£", "5", ",", "été", "日", "本", "\ufffd"]
    assert words.row_lengths().numpy().tolist() == [10, 1, 0]
    shapes = tokenizer.shapes(tf.constant(["NASA", "I", "Paris", "12", "b2b", "cat", "?"]))
    assert sorted(shapes.numpy()) == list(range(tokenizer.SHAPE_COUNT))


@pytest.mark.both_versions
def test_words_share_an_affix_id_only_with_words_that_start_or_end_alike():
    ids = tokenizer.affixes(tf.constant(["Walking", "walked", "singing", "é", "ing"])).numpy()
    assert ids[0, 0] == ids[1, 0]
    assert ids[0, 1] == ids[2, 1] == ids[4, 1]
    assert len(np.unique(ids)) == 7
    assert ids.max() < tokenizer.AFFIX_COUNT


def test_a_vocabulary_past_the_limit_is_refused():
    with pytest.raises(DataError, match="limit"):
        vocabulary.Counter(vocabulary.MOST_ENTRIES + 1)


GLOVE = "the 1 2\nThe 9 9\n. . . 7 7\nnew 3 4\nnewer 5 6\n"


@pytest.mark.parametrize(
    "content",
    [
        GLOVE.encode(),
        gzip.compress(GLOVE.encode()),
        ("5 2\n" + GLOVE.replace("\n", " \n")).encode(),
        (GLOVE + "\n").replace("\n", "\r\n").encode("utf-8-sig"),
        GLOVE.encode("utf-16"),
    ],
)
def test_word_vectors_read_in_each_spelling(content, tmp_path):
    (tmp_path / "vectors").write_bytes(content)
    words, vectors = word_vectors.read(str(tmp_path / "vectors"), [b"cat", b"the"], 3, True)
    assert words == [b"cat", b"the", b"new"]
    np.testing.assert_array_equal(vectors, [[np.nan, np.nan], [1, 2], [3, 4]])


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"the 1 2\ncat 1\n", "line 2: expected a word and 2 numbers"),
        (b"the 1 x\n", "line 1"),
        (b"the 1 inf\n", "not finite"),
        (b"1 2\nthe \x00\x00\x80?\x00\x00\x00@", "not a text file"),
        (b"", "has no word"),
        (gzip.compress(GLOVE.encode())[:-9], "cut short"),
    ],
)
def test_bad_word_vectors_are_named(content, cause, tmp_path):
    (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(DataError, match=cause):
        word_vectors.read(str(tmp_path / "vectors"), [b"cat", b"the"], 3, True)
