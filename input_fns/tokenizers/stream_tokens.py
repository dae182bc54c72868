"""Text as the tokens of a language model, and back again, in core TensorFlow ops."""

import tensorflow as tf

# As a vocabulary spells them. No word holds a space, and the Penn Treebank writes <unk> too.
END_OF_LINE = "<end of line>"
UNKNOWN = "<unk>"

_BLANK = r"[\p{Z}\x00-\x09\x0b-\x1f\x{85}]"
_AS_SPACE = r"[\x{a0}\r\x00]"  # a no-break space, and what a vocabulary file could not hold


def rewrites(level: str) -> list[tuple[str, str]]:
    own = [(_AS_SPACE, " ")] if level == "char" else [(_BLANK, " "), ("\n", " \n ")]
    return [("\r\n", "\n"), *own]


def split(texts: tf.Tensor, level: str) -> tf.RaggedTensor:
    """[B] -> [B, (tokens)]: characters, or what stands between white space."""
    texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
    for rule in rewrites(level):
        texts = tf.strings.regex_replace(texts, *rule)
    if level == "char":
        tokens = tf.strings.unicode_split(texts, "UTF-8")
    else:
        tokens = tf.compat.v1.string_split(texts, " ", result_type="RaggedTensor")
    return tokens.with_values(tf.where(tf.equal(tokens.values, "\n"), END_OF_LINE, tokens.values))


def continuation(text: tf.Tensor, tokens: tf.Tensor, level: str) -> tf.Tensor:
    """What to append to one text so that it goes on with these tokens [N]."""
    tokens = tf.where(tf.equal(tokens, END_OF_LINE), "\n", tokens)
    if level == "char":
        return tf.strings.reduce_join(tokens)
    has_gap = tf.strings.regex_full_match(tf.strings.substr(" " + text, -1, 1), r"\s")
    words = tf.strings.reduce_join(tokens, separator=" ")
    gap = tf.where(has_gap | tf.equal(words, ""), "", " ")
    return tf.strings.regex_replace(gap + words, " ?\n ?", "\n")
