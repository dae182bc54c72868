import dataclasses

import numpy as np
import pytest
import tensorflow as tf

from input_fns.sources.source import Column, Layout
from input_fns.tokenizers.fitting import FittedPieces
from input_fns.tokenizers.pieces import Rules
from input_fns.tokenizers.wordpiece import words
from tests import checkpoints
from tests.checkpoints import fitted_pieces
from tests.input_fns.tokenizers.texts import AWKWARD, random_texts


@pytest.fixture(scope="module", params=[*checkpoints.REAL, "learnt-cased"])
def both(request, tmp_path_factory):
    """Our feature, and Hugging Face's tokenizer."""
    tokenizers = pytest.importorskip("tokenizers")
    folder = tmp_path_factory.mktemp("pieces")
    if request.param == "learnt-cased":
        texts = [tf.constant(AWKWARD + random_texts(2000))]
        pieces = fitted_pieces(folder, texts, lowercase=False, min_count=2)
        lines = (folder / "pieces.txt").read_bytes().decode().split("\n")[:-1]
        ids = {piece: index for index, piece in enumerate(lines)}
        theirs = tokenizers.Tokenizer(tokenizers.models.WordPiece(ids, unk_token="[UNK]"))
        theirs.normalizer = tokenizers.normalizers.BertNormalizer(lowercase=False)
        theirs.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
        theirs.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
        theirs.add_special_tokens(lines[:5])
        return pieces, theirs
    transformers = pytest.importorskip("transformers")
    source = checkpoints.downloaded(request.param)
    theirs = transformers.AutoTokenizer.from_pretrained(source).backend_tokenizer
    theirs.no_padding()
    return fitted_pieces(folder, pretrained=source), theirs


def assert_same_ids(both, texts):
    pieces, theirs = both
    theirs.no_truncation()
    ours = pieces.tables()["wordpiece"].pieces(tf.constant(texts)).to_list()
    expected = theirs.encode_batch(texts, add_special_tokens=False)
    for text, ids, encoded in zip(texts, ours, expected, strict=True):
        assert ids == encoded.ids, ascii(text)


def test_ids_equal_hugging_faces_on_awkward_and_random_unicode(both):
    assert_same_ids(both, AWKWARD + random_texts(3000))


@pytest.mark.parametrize("both", checkpoints.REAL, indirect=True)
def test_ids_equal_hugging_faces_on_every_line_of_sst2_and_wnut17(both, shared_data):
    paths = [*shared_data.glob("sst2/*.tsv"), *shared_data.glob("wnut17/*.conll")]
    assert len(paths) == 6
    lines = {line for path in paths for line in path.read_bytes().decode().split("\n")}
    assert_same_ids(both, sorted(lines))


@pytest.mark.parametrize("both", ["learnt-cased"], indirect=True)
@pytest.mark.parametrize("max_length", [8, 9])
@pytest.mark.parametrize("names", [["text"], ["text", "text_pair"]], ids=["texts", "pairs"])
def test_texts_and_pairs_are_cut_and_joined_as_in_hugging_face(both, names, max_length):
    pieces, theirs = both
    columns = tuple(Column(name, "text") for name in names)
    known = dataclasses.replace(pieces.fitted.wordpiece, max_length=max_length)
    feature = dataclasses.replace(pieces, layout=Layout(inputs=columns), fitted=FittedPieces(known))
    rows = [("a " * first, "b " * second) for first in range(9) for second in range(9)]
    values = {name: tf.constant([row[n] for row in rows]) for n, name in enumerate(names)}
    features = feature.encode(values, feature.tables())
    theirs.enable_truncation(max_length)
    for index, row in enumerate(rows):
        expected = theirs.encode(*row[: len(names)])
        padding = [0] * (max_length - len(expected))
        assert features["length"][index] == len(expected)
        assert features["ids"][index].numpy().tolist() == expected.ids + padding, row
        assert features["segments"][index].numpy().tolist() == expected.type_ids + padding, row


@pytest.mark.parametrize("lowercase, strip_accents", [(True, True), (True, False), (False, True)])
def test_every_character_of_the_first_two_planes_is_treated_as_in_hugging_face(
    tmp_path, lowercase, strip_accents
):
    tokenizers = pytest.importorskip("tokenizers")
    rules = Rules(lowercase=lowercase, strip_accents=strip_accents, split_chinese=lowercase)
    words.write_replacements(rules, str(tmp_path))
    text = "x".join(chr(code) for code in range(0x20000) if not 0xD800 <= code < 0xE000)
    normalizer = tokenizers.normalizers.BertNormalizer(True, lowercase, strip_accents, lowercase)
    split = tokenizers.pre_tokenizers.BertPreTokenizer().pre_tokenize_str
    expected = [word.encode() for word, _ in split(normalizer.normalize_str(text))]
    ours = words.Splitter(rules, str(tmp_path))(tf.constant([text])).values
    np.testing.assert_array_equal(ours.numpy(), np.array(expected, object))


def test_every_word_has_a_piece_and_broken_bytes_or_no_texts_are_no_error(tmp_path):
    tokenizer = fitted_pieces(tmp_path, [tf.constant(["ab ab"])]).tables()["wordpiece"]
    (whole,), *rest = tokenizer.pieces_of_words(tf.constant([b"AB", b"\x00", b"a\xffb"])).to_list()
    assert rest == [[tokenizer.known.unknown_id], [whole]]
    assert tokenizer.pieces(tf.constant([], tf.string)).to_list() == []
