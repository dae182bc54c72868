"""A client's plain Python against the TensorFlow ops and the readers that it stands in for."""

import io
import warnings

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
from PIL import Image

from input_fns.clients import cells, pixels, words
from input_fns.clients.settings import rules_for_python
from input_fns.sources.images.decode import Resizing, decode_images, fit_pixels
from input_fns.sources.source import Column
from input_fns.sources.tables import dates, numbers, rewrites
from input_fns.sources.tables.cells import tidy
from input_fns.tokenizers import stream_tokens
from input_fns.tokenizers import words as tokenizer
from tests.input_fns.features.test_raw_cells import DATES, NUMBERS
from tests.input_fns.tokenizers.texts import AWKWARD, random_texts

TEXTS = AWKWARD + random_texts(300)


def decoded(rows):
    return [[one.decode() for one in row] for row in rows.to_list()]


def test_words_their_shapes_and_their_affixes():
    split, looks = tokenizer.split_in_client(10**6), tokenizer.looks_in_client()
    expected = tokenizer.split(tf.constant(TEXTS))
    assert list(map(split, TEXTS)) == decoded(expected)
    flat = [word.decode() for word in expected.values.numpy()]
    assert list(map(looks["shapes"], flat)) == tokenizer.shapes(expected.values).numpy().tolist()
    assert list(map(looks["affixes"], flat)) == tokenizer.affixes(expected.values).numpy().tolist()


def test_the_fingerprint_of_every_length_is_farmhashs():
    strings = [np.random.default_rng(n).bytes(1 + n % 16) for n in range(64)]
    expected = tf.strings.to_hash_bucket_fast(strings, 2**62).numpy().tolist()
    assert [words.fingerprint(one) % 2**62 for one in strings] == expected


@pytest.mark.parametrize("level", ["word", "char"])
def test_the_tokens_of_a_stream(level):
    end, rules = stream_tokens.END_OF_LINE, rules_for_python(stream_tokens.rewrites(level))
    settings = {"rules": rules, "by_character": level == "char", "id_of": str, "end_of_line": end}
    expected = decoded(stream_tokens.split(tf.constant(TEXTS), level))
    assert [words.stream_ids(text, **settings) for text in TEXTS] == [[*t, end] for t in expected]


@pytest.mark.parametrize("decimal", [".", ","])
def test_numbers(decimal):
    rules = rules_for_python(rewrites.of_numbers(Column("x", "number"), decimal))
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        found = [cells.read_number(cell, rules=rules) for cell in NUMBERS]
    expected = np.array([numbers.read(pa.array([cell]), decimal).values[0] for cell in NUMBERS])
    np.testing.assert_allclose(found, np.where(np.abs(expected) < 1e39, expected, np.nan))
    assert "'12 kg' is not a number" in str([one.message for one in warned])


@pytest.mark.parametrize("order", ["dmy", "mdy"])
def test_dates(order):
    rules = rules_for_python(rewrites.of_dates(order, 2))
    for cell in DATES:
        expected = dates.parse(tidy(pa.array([cell])), order).parts[0]
        np.testing.assert_array_equal(cells.read_date(cell, rules=rules), expected, cell)


def test_tokens_come_as_a_list_a_printed_list_or_a_text():
    spellings = [["It", "'s", "[1]"], "['It', \"'s\", '[1]']", " It 's  [1]"]
    assert list(map(cells.read_tokens, spellings)) == [spellings[0]] * 3


def fitted(image, shape, resizing):
    settings = {"shape": shape, "background": 255, "value_range": (), "resizing": resizing}
    return pixels.fitted_pixels({"x": [image]}, column="x", **settings)["pixels"]


@pytest.mark.parametrize("kernel", [None, "triangle", "keyscubic", "lanczos3"])
def test_resized_pixels(kernel):
    random = np.random.default_rng(0)
    for number, size in enumerate([(24, 24), (36, 48), (17, 90), (200, 31), (5, 7), (48, 48)]):
        image = random.integers(0, 256, (*size, 1 + number % 4), np.uint8)
        shape = (24, 24, (3, 1)[number % 3 == 0])
        resizing = kernel and Resizing(kernel, 24 + 4 * (number % 2), bool(number % 2))
        found = fitted(image, shape, resizing and vars(resizing))
        expected = fit_pixels(image[np.newaxis], shape, resizing=resizing).numpy()
        # NumPy's sine is not TensorFlow's to the last bit.
        assert np.mean(found != expected) <= (2e-3 if kernel == "lanczos3" else 0)


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_large_file_that_lies_on_its_side(format):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8))
    (exif := Image.Exif())[0x0112] = 6
    image.resize((301, 205)).save(file := io.BytesIO(), format, exif=exif)
    expected = decode_images([file.getvalue()], (16, 24, 3))
    np.testing.assert_array_equal(fitted(file.getvalue(), (16, 24, 3), None), expected)
