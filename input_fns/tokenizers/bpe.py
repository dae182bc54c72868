"""Byte-level byte-pair encoding, as GPT-2 and RoBERTa have it (Radford et al., 2019)."""

import os
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from input_fns.clients.pieces import byte_pairs
from input_fns.clients.settings import Step, for_python, rules_for_python, step
from input_fns.tokenizers import pieces, vocabulary
from input_fns.tokenizers.characters import characters
from input_fns.tokenizers.pieces import MARK, PieceVocabulary, Rules, Tokenizer

# Each line has a pair of ids and what merging them gives: two numbers in one, each time.
_MERGES = "merges.tsv"
_SHIFT = 1 << 31
_NEVER = 1 << 62
_PREFIX_SPACE = ("^[^ ]", r" \0")

# The vocabulary spells each byte as a visible character: itself if it can, else one past Latin-1.
_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_OTHERS = [byte for byte in range(256) if byte not in _VISIBLE]
_CODE_OF_BYTE = [b if b in _VISIBLE else 256 + _OTHERS.index(b) for b in range(256)]


class BytePairs(Tokenizer):
    word_prefix = " "

    def __init__(self, known: PieceVocabulary, directory: str) -> None:
        super().__init__(known, directory)
        path = os.path.join(directory, _MERGES)
        lines = tf.lookup.TextFileInitializer(path, tf.int64, 0, tf.int64, 1)
        self._merges = vocabulary.static_table(lines, _NEVER)

    @staticmethod
    def adopt(stated: Mapping[str, Any], ids: Mapping[str, int], directory: str) -> Rules:
        model, splitter = stated["model"], stated.get("pre_tokenizer") or {}
        if splitter.get("type") != "ByteLevel" or not splitter.get("use_regex", True):
            raise ValueError("is BPE, but does not split texts into bytes as GPT-2's does")
        options = ("dropout", "continuing_subword_prefix", "end_of_word_suffix", "ignore_merges")
        if unusual := [*filter(model.get, options), *filter(stated.get, ["normalizer"])]:
            raise ValueError(f"is BPE with {unusual[0]}")
        merges = {}
        for rank, merge in enumerate(model["merges"]):
            left, right = merge.split(" ") if isinstance(merge, str) else merge
            merges[ids[left] * _SHIFT + ids[right]] = rank * _SHIFT + ids[left + right]
        lines = [f"{pair}\t{merged}".encode() for pair, merged in (merges or {-1: _NEVER}).items()]
        vocabulary.write(os.path.join(directory, _MERGES), lines)
        return Rules(prefix_space=bool(splitter.get("add_prefix_space")))

    def words(self, texts: tf.Tensor) -> tf.RaggedTensor:
        space = characters()["white_space"]
        if self.known.rules.prefix_space:
            texts = tf.strings.regex_replace(texts, *_PREFIX_SPACE)
        # RE2 cannot look ahead. So the last of some spaces is first parted from the others.
        stretches = pieces.cut(texts, f"[{space}][^{space}]", MARK + rb"\0")
        words = pieces.cut(stretches.values, f"{_word()}|[{space}]+", rb"\0" + MARK)
        return pieces.regrouped(words, stretches)

    def split_in_client(self) -> Step:
        space = characters()["white_space"]
        return step(
            byte_pairs,
            rules=rules_for_python([_PREFIX_SPACE] * self.known.rules.prefix_space),
            words=for_python(f"{_word()}|[{space}]+(?![^{space}])|[{space}]+"),
            alphabet="".join(map(chr, _CODE_OF_BYTE)),
            ids=self._file(pieces.VOCABULARY),
            merges=self._file(_MERGES),
            longest_word=pieces.LONGEST_WORD,
        )

    def split_words(self, words: tf.Tensor) -> tf.RaggedTensor:
        """All words lie end to end. Each turn merges the pair that comes first in every word."""
        raw = tf.cast(tf.io.decode_raw(tf.strings.reduce_join(words), tf.uint8), tf.int32)
        ids = tf.gather(self.ids(tf.constant(list(map(chr, _CODE_OF_BYTE)))), raw)
        sizes = tf.cast(tf.strings.length(words), tf.int64)
        units = tf.RaggedTensor.from_row_lengths(ids, sizes, validate=False)
        units = pieces.kept(units, ids >= 0)  # a small vocabulary may lack some bytes
        word = tf.cumsum(tf.cast(tf.equal(pieces.places_in_words(units), 0), tf.int32))

        def merge(_: tf.Tensor, ids: tf.Tensor, word: tf.Tensor, row: tf.Tensor) -> Any:
            merges = self._merges.lookup(ids * _SHIFT + tf.roll(ids, -1, 0))
            place = tf.range(tf.size(ids))
            has_next = tf.equal(word, tf.roll(word, -1, 0)) & (place < tf.size(ids) - 1)
            merges = tf.where(has_next, merges, _NEVER)
            first = tf.gather(tf.math.segment_min(merges, word), word)
            is_due = tf.equal(merges, first) & (merges < _NEVER)
            # Of pairs that overlap, as in "aaa", every other one is merged.
            run = tf.cumsum(tf.cast(~(is_due & tf.roll(is_due, 1, 0)), tf.int32))
            is_due &= tf.equal((place - tf.gather(tf.math.segment_min(place, run), run)) % 2, 0)
            stays = tf.where(~tf.roll(is_due, 1, 0))[:, 0]
            ids = tf.where(is_due, merges % _SHIFT, ids)
            return tf.reduce_any(is_due), *(tf.gather(x, stays) for x in (ids, word, row))

        _, ids, _, row = tf.while_loop(
            lambda goes_on, *_: goes_on,
            merge,
            (tf.size(word) > 0, tf.cast(units.values, tf.int64), word, units.value_rowids()),
            shape_invariants=tuple(map(tf.TensorShape, ([], [None], [None], [None]))),
        )
        count = tf.size(words, tf.int64)
        return tf.RaggedTensor.from_value_rowids(tf.cast(ids, tf.int32), row, count, validate=False)


def _word() -> str:
    space, letter, number = (characters()[n] for n in ("white_space", "letters", "numbers"))
    return f"'s|'t|'re|'ve|'m|'ll|'d| ?[{letter}]+| ?[{number}]+| ?[^{space}{letter}{number}]+"


def as_text(spelt: tf.Tensor) -> tf.Tensor:
    """Pieces [N] -> one string. Bytes that make no character become U+FFFD."""
    codes = tf.strings.unicode_decode(tf.strings.reduce_join(spelt), "UTF-8")
    in_order = sorted(range(256), key=_CODE_OF_BYTE.__getitem__)
    places = tf.searchsorted(sorted(_CODE_OF_BYTE)[:-1], codes)
    text = tf.strings.reduce_join(tf.gather([bytes([byte]) for byte in in_order], places))
    return tf.strings.unicode_transcode(text, "UTF-8", "UTF-8")
