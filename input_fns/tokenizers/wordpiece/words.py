"""Cleans text and splits it into words exactly as Hugging Face's BERT tokenizer does."""

import os
import unicodedata

import tensorflow as tf

from input_fns.tokenizers import vocabulary
from input_fns.tokenizers.characters import characters
from input_fns.tokenizers.pieces import Rules, joined

FILE = "characters.tsv"
_HANGUL = range(0xAC00, 0xD7A4)  # syllables, which decompose by a rule that never changes


def write_replacements(rules: Rules, directory: str) -> None:
    """The table that `Splitter` reads, and that an export takes along."""
    if table := _replacements(rules):
        with tf.io.gfile.GFile(os.path.join(directory, FILE), "wb") as file:
            file.write("".join(f"{one}\t{table[one]}\n" for one in sorted(table)).encode())


def replacement_count(rules: Rules) -> dict[str, int]:
    """By the name of their file, if there is one."""
    return {FILE: len(_replacements(rules))} if rules.replaces_characters else {}


def _replacements(rules: Rules) -> dict[str, str]:
    lower: dict[str, str] = characters()["lower"] if rules.lowercase else {}
    bare = {}
    if rules.strip_accents:
        bare = {chr(code): unicodedata.normalize("NFD", chr(code)) for code in _HANGUL}
        bare |= characters()["unaccented"]
    return lower | {one: "".join(lower.get(c, c) for c in parts) for one, parts in bare.items()}


def rewrites(rules: Rules) -> list[tuple[str, str]]:
    """Characters are replaced before the last of these."""
    new = {"removed": "", "spaces": " ", "chinese": r" \0 ", "punctuation": r" \0 "}
    names = [name for name in new if name != "chinese" or rules.split_chinese]
    return [(f"[{characters()[name]}]", new[name]) for name in names]


class Splitter:
    """Makes a lookup table, which a `Dataset.map` may use but not create."""

    def __init__(self, rules: Rules, directory: str) -> None:
        self._rules = rules
        if rules.replaces_characters:
            path = os.path.join(directory, FILE)
            lines = tf.lookup.TextFileInitializer(path, tf.string, 0, tf.string, 1)
            self._replacements = vocabulary.static_table(lines, "\0")

    def __call__(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """[B] of valid UTF-8 -> [B, (words)]."""
        *cleaning, marks = rewrites(self._rules)
        for rule in cleaning:
            texts = tf.strings.regex_replace(texts, *rule)
        if self._rules.replaces_characters:
            units = tf.strings.unicode_split(texts, "UTF-8")
            found = self._replacements.lookup(units.values)
            texts = joined(units.with_values(tf.where(tf.equal(found, "\0"), units.values, found)))
        return tf.strings.split(tf.strings.regex_replace(texts, *marks))
