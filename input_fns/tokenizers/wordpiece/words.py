"""Cleans text and splits it into words exactly as Hugging Face's BERT tokenizer does.

Core TensorFlow cannot normalise Unicode, and its character classes change between releases. So
characters.json says what happens to each code point; docs/development.md says how to make it.
"""

import dataclasses
import functools
import importlib.resources
import json
import os
import re
import unicodedata
from typing import Any

import tensorflow as tf

from input_fns.tokenizers import vocabulary

SPECIAL_PIECES = {
    "pad": "[PAD]",
    "unknown": "[UNK]",
    "cls": "[CLS]",
    "sep": "[SEP]",
    "mask": "[MASK]",
}

_FILE = "characters.tsv"
_SPECIAL = "|".join(map(re.escape, SPECIAL_PIECES.values()))
_HANGUL = range(0xAC00, 0xD7A4)  # syllables, which decompose by a rule that never changes


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rules:
    lowercase: bool
    strip_accents: bool
    split_chinese: bool = True

    @property
    def replaces_characters(self) -> bool:
        return self.lowercase or self.strip_accents


def write_replacements(rules: Rules, directory: str) -> None:
    """The table that `Splitter` reads, and that an export takes along."""
    if table := _replacements(rules):
        with tf.io.gfile.GFile(os.path.join(directory, _FILE), "wb") as file:
            file.write("".join(f"{one}\t{table[one]}\n" for one in sorted(table)).encode())


def replacement_count(rules: Rules) -> dict[str, int]:
    """By the name of their file, if there is one."""
    return {_FILE: len(_replacements(rules))} if rules.replaces_characters else {}


def _replacements(rules: Rules) -> dict[str, str]:
    lower: dict[str, str] = _characters()["lower"] if rules.lowercase else {}
    bare = {}
    if rules.strip_accents:
        bare = {chr(code): unicodedata.normalize("NFD", chr(code)) for code in _HANGUL}
        bare |= _characters()["unaccented"]
    return lower | {one: "".join(lower.get(c, c) for c in parts) for one, parts in bare.items()}


class Splitter:
    """Makes a lookup table, which a `Dataset.map` may use but not create."""

    def __init__(self, rules: Rules, directory: str) -> None:
        self._rules = rules
        if rules.replaces_characters:
            path = os.path.join(directory, _FILE)
            lines = tf.lookup.TextFileInitializer(path, tf.string, 0, tf.string, 1)
            self._replacements = vocabulary.static_table(lines, "\0")

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """[B] -> [B, (words)]. A special piece, such as [MASK], stays as it is written."""
        texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
        texts = tf.strings.regex_replace(texts, r"\x01", "\x02")  # both would be removed
        texts = tf.strings.regex_replace(texts, _SPECIAL, "\x01\\0\x01")
        spans = tf.strings.split(texts, "\x01")
        is_special = tf.strings.regex_full_match(spans.values, _SPECIAL)
        words = tf.strings.split(tf.where(is_special, spans.values, self._spaced(spans.values)))
        return regrouped(words, spans)

    def _spaced(self, texts: tf.Tensor) -> tf.Tensor:
        classes = _characters()
        texts = tf.strings.regex_replace(texts, f"[{classes['removed']}]", "")
        texts = tf.strings.regex_replace(texts, f"[{classes['spaces']}]", " ")
        if self._rules.split_chinese:
            texts = tf.strings.regex_replace(texts, f"[{classes['chinese']}]", r" \0 ")
        if self._rules.replaces_characters:
            characters = tf.strings.unicode_split(texts, "UTF-8")
            found = self._replacements.lookup(characters.values)
            found = tf.where(tf.equal(found, "\0"), characters.values, found)
            rows, count = characters.value_rowids(), characters.nrows()
            texts = tf.strings.unsorted_segment_join(found, rows, count)
        return tf.strings.regex_replace(texts, f"[{classes['punctuation']}]", r" \0 ")


def regrouped(inner: tf.RaggedTensor, outer: tf.RaggedTensor) -> tf.RaggedTensor:
    """`inner` has a row for each value of `outer`. Joins those that share a row of `outer`."""
    splits = tf.gather(inner.row_splits, outer.row_splits)
    return tf.RaggedTensor.from_row_splits(inner.values, splits, validate=False)


@functools.cache
def _characters() -> dict[str, Any]:
    stored = importlib.resources.files("input_fns.tokenizers.wordpiece") / "characters.json"
    return dict(json.loads(stored.read_bytes()))
