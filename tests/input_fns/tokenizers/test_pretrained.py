"""Byte-level BPE, Unigram, and WordPiece with other special pieces, against `tokenizers`."""

import json
import shutil

import pytest
import tensorflow as tf

from input_fns import DataError
from input_fns.pretrained.description import describe
from input_fns.pretrained.hub import Repository
from input_fns.tokenizers import bpe, pretrained
from tests import checkpoints, portable, random_checkpoints
from tests.input_fns.tokenizers.texts import AWKWARD, random_texts

tokenizers = pytest.importorskip("tokenizers")


def adopted(source, directory):
    repository = Repository(str(source))
    known = pretrained.adopt(repository, describe(repository), str(directory))
    return pretrained.TOKENIZERS[known.kind](known, str(directory))


def made_up(kind, folder, **changes):
    (folder := folder / kind).mkdir()
    (folder / "config.json").write_text(json.dumps({"model_type": kind, "vocab_size": 500}))
    stated = json.loads(random_checkpoints.tokenizer_of(kind).to_str())
    (folder / "tokenizer.json").write_text(json.dumps(stated | changes))
    return folder


def assert_same_ids(ours, source, texts):
    theirs = tokenizers.Tokenizer.from_file(f"{source}/tokenizer.json")
    theirs.no_padding()
    theirs.no_truncation()
    expected = theirs.encode_batch(texts, add_special_tokens=False)
    found = ours.pieces(tf.constant(texts, tf.string)).to_list()
    in_client = portable.with_its_files(ours.in_client())
    for number, (text, ids, encoded) in enumerate(zip(texts, found, expected, strict=True)):
        assert ids == encoded.ids, ascii(text)
        assert number > 3000 or in_client(text) == ids, ascii(text)


@pytest.mark.parametrize("kind", ["roberta", "gpt2", "xlm-roberta", "mpnet"])
def test_a_small_tokenizer_gives_the_librarys_ids(kind, tmp_path):
    source = made_up(kind, tmp_path)
    ours = adopted(source, tmp_path)
    for texts in (AWKWARD + random_texts(500), [""], []):
        assert_same_ids(ours, source, texts)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base", "distilbert/distilgpt2"]
)
def test_a_real_tokenizer_gives_the_librarys_ids(name, tmp_path):
    source = checkpoints.downloaded(name, whole=False)
    every_character = [f"a{chr(code)}\u0301 {chr(code)}b" for code in range(0xD800)]
    texts = AWKWARD + random_texts(5000) + every_character
    assert_same_ids(adopted(source, tmp_path), source, texts)


def test_a_space_is_put_before_a_text_if_the_tokenizer_says_so(tmp_path):
    splitter = {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True}
    source = made_up("roberta", tmp_path, pre_tokenizer=splitter)
    assert_same_ids(adopted(source, tmp_path), source, AWKWARD)


def test_a_vocabulary_and_its_merges_do_without_tokenizer_json(tmp_path):
    source = made_up("gpt2", tmp_path)
    older = shutil.copytree(source, tmp_path / "older")
    tokenizers.Tokenizer.from_file(str(source / "tokenizer.json")).model.save(str(older))
    (older / "tokenizer.json").unlink()
    assert_same_ids(adopted(older, tmp_path), source, AWKWARD)


@pytest.mark.parametrize("texts", [AWKWARD, ["a" * 9000 + "é" * 3000]], ids=["awkward", "endless"])
def test_bytes_are_spelt_back_into_the_same_text(tmp_path, texts):
    ours = adopted(made_up("gpt2", tmp_path), tmp_path)
    spelt = (tmp_path / "pieces.txt").read_bytes().split(b"\n")
    for text, ids in zip(texts, ours.pieces(tf.constant(texts)), strict=True):
        assert bpe.as_text(tf.gather(spelt, ids)).numpy().decode() == text


@pytest.mark.parametrize(
    "kind, changes, cause",
    [
        ("xlm-roberta", {"normalizer": {"type": "NFKC"}}, "the normalizer NFKC"),
        ("roberta", {"pre_tokenizer": {"type": "Whitespace"}}, "does not split texts into bytes"),
        ("mpnet", {"normalizer": {"type": "NFD"}}, "the normalizer NFD"),
    ],
)
def test_a_tokenizer_that_would_give_other_ids_is_refused(tmp_path, kind, changes, cause):
    with pytest.raises(DataError, match=cause):
        adopted(made_up(kind, tmp_path, **changes), tmp_path)
