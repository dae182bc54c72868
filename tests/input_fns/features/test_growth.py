"""What a feature fits when it has a donor."""

import dataclasses

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf

from input_fns.sources.tables.respelling import as_trained
from input_fns.tokenizers import vocabulary
from tests.input_fns.prepared import prepared


def labelled(rows):
    return [{**row, "label": "ab"[index % 2]} for index, row in enumerate(rows)]


def grown(folder, old_rows, new_rows, kind, between=lambda: None, **encoding):
    """The donor's first feature, and the same after it has met the new rows."""
    donor = prepared(folder / "old", labelled(old_rows), kind, **encoding)[0].features[0]
    schema, training, _ = prepared(folder / "new", labelled(new_rows), kind, **encoding)
    between()
    feature = dataclasses.replace(schema.features[0], donor=donor)
    return donor, dataclasses.replace(feature, fitted=feature.fit(training))


def test_added_bins_and_flags_change_nothing_inside_the_donors_range(tmp_path):
    old = [{"x": i % 7 + 0.5, "y": i % 3 + 0.5 if i % 5 else None} for i in range(40)]
    new = [{"x": i - 20.5 if i % 9 else None, "y": i % 3 + 0.5} for i in range(60)]
    donor, feature = grown(tmp_path, old, new, "table")
    (growth,) = feature.growth(donor)

    def encoded(one, rows):
        return one.encode({"numbers": tf.constant(rows)}, {})["numbers"].numpy()

    inside = [[0.5, 1.0], [3.3, np.nan], [6.5, 2.5]]
    expected = np.zeros((3, growth.size), np.float32)
    expected[:, growth.places] = encoded(donor, inside)
    np.testing.assert_array_equal(encoded(feature, inside), expected)
    outside = [[x, 1.0] for x in (-15.0, -5.0, 20.0, 30.0, np.nan)]
    assert len(np.unique(encoded(feature, outside), axis=0)) == 5


@pytest.mark.parametrize("is_file_gone", [False, True])
def test_a_new_word_starts_at_its_pretrained_vector(tmp_path, caplog, is_file_gone):
    path = tmp_path / "vectors.txt"
    path.write_text("the 1 1\ncat 2 2\nsat 3 3\ndog 4 4\n")
    old, new = ([{"text": f"the {word} sat"}] * 4 for word in ("cat", "dog"))
    between = path.unlink if is_file_gone else path.touch
    _, feature = grown(tmp_path, old, new, "text", between, vectors=str(path), vocab_size=3)
    assert vocabulary.read(feature.path("words.txt"))[2:] == [b"cat", b"sat", b"the", b"dog"]
    expected = [np.nan] * 2 if is_file_gone else [4, 4]
    np.testing.assert_array_equal(feature.pretrained_vectors()[5], expected)
    assert ("start at random" in caplog.text) == is_file_gone


def test_a_tagger_gains_words_and_characters(tmp_path):
    old, new = ([{"tokens": [word, "x"], "tags": ["B-A", "O"]}] * 4 for word in ("ab", "bé"))
    donor, feature = grown(tmp_path, old, new, "tokens")
    for file, added in {"words.txt": "bé", "characters.txt": "é"}.items():
        entries = vocabulary.read(feature.path(file))
        assert entries == [*vocabulary.read(donor.path(file)), added.encode()]
        assert feature.vocabularies()[file] == len(entries)


@pytest.mark.parametrize("lists_categories", [True, False])  # runs of edition 1 do not
@pytest.mark.parametrize(
    "cells, expected",
    [
        (["plus", "promo"], ["Plus", "promo"]),
        (["plus", "Plus"], ["plus", "Plus"]),
        (["4101", "promo"], ["04101", "promo"]),
    ],
)
def test_new_data_is_spelt_as_the_donors_was(tmp_path, cells, expected, lists_categories):
    donor, new = (
        prepared(tmp_path / name, labelled([{"plan": cell} for cell in plans * 3]))[0].features[0]
        for name, plans in (("old", ["Plus", "04101", "Gold"]), ("new", cells))
    )
    if not lists_categories:
        inputs = (dataclasses.replace(donor.columns[0], categories=()),)
        donor = dataclasses.replace(donor, layout=dataclasses.replace(donor.layout, inputs=inputs))
    column = donor.continued(donor.columns[0], new.columns[0])
    assert as_trained(pa.array([*cells, "GOLD"]), column).to_pylist() == [*expected, "Gold"]
