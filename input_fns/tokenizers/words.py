"""Splits text into words with core TensorFlow ops, so that an export does the same."""

import tensorflow as tf

from input_fns.clients import words as client
from input_fns.clients.settings import Step, for_python, rules_for_python, step

# A mark or symbol is a token of its own, and so is a character of scripts written without spaces.
_STANDS_ALONE = r"([^\p{L}\p{N}\p{M} ]|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}])"
_BLANK = r"[\p{Z}\p{Cc}\x{200B}\x{FEFF}]"

# What a word looks like says much about one that was never seen. The first match counts.
_SHAPES = (r"\p{Lu}{2,}", r"\p{Lu}", r"\p{Lu}.*", r"\p{N}+", r".*\p{N}.*", r"\p{L}.*")
SHAPE_COUNT = len(_SHAPES) + 1
AFFIX_COUNT = 16_384


def split(texts: tf.Tensor) -> tf.RaggedTensor:
    """[B] -> [B, (words)]. Bytes that are not UTF-8 become U+FFFD."""
    texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
    texts = tf.strings.regex_replace(texts, _BLANK, " ")
    return tf.strings.split(tf.strings.regex_replace(texts, _STANDS_ALONE, r" \1 "))


def split_in_client(max_length: int) -> Step:
    rules = rules_for_python([(_BLANK, " "), (_STANDS_ALONE, r" \1 ")])
    return step(client.split_words, rules=rules, max_length=max_length)


def looks_in_client() -> dict[str, Step]:
    """`shapes` and `affixes`, of one word."""
    return {
        "shapes": step(client.word_shape, patterns=list(map(for_python, _SHAPES))),
        "affixes": step(client.word_affixes, buckets=AFFIX_COUNT // 2),
    }


def fold(words: tf.Tensor, lowercase: bool) -> tf.Tensor:
    return tf.strings.lower(words, encoding="utf-8") if lowercase else words


def shapes(words: tf.Tensor) -> tf.Tensor:
    """An id below `SHAPE_COUNT` for each word: capitals, a number, lower case, a mark."""
    ids = tf.zeros_like(words, tf.int64)
    for index, pattern in reversed(list(enumerate(_SHAPES, start=1))):
        ids = tf.where(tf.strings.regex_full_match(words, pattern), tf.cast(index, tf.int64), ids)
    return ids


def affixes(words: tf.Tensor) -> tf.Tensor:
    """[N] -> [N, 2]: hashed ids below `AFFIX_COUNT` of the first four and last three characters."""
    words = fold(words, lowercase=True)
    start = tf.strings.substr(words, 0, 4, unit="UTF8_CHAR")
    ending = tf.strings.substr("  " + words, -3, 3, unit="UTF8_CHAR")
    half = AFFIX_COUNT // 2
    buckets = tf.strings.to_hash_bucket_fast(tf.stack([start, ending], axis=1), half)
    return buckets + tf.constant([0, half], tf.int64)
