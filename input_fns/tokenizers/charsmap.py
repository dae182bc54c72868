"""SentencePiece's table for normalising text, applied as Hugging Face's tokenizers apply it.

A grapheme of up to five bytes is replaced whole, by the entry for its shortest start that has one.
In any other grapheme, each character is replaced by itself.
"""

import base64
import os

import numpy as np
import tensorflow as tf

from input_fns.clients.pieces import normalised
from input_fns.clients.settings import Step, Vocabulary, for_python, step
from input_fns.tokenizers import pieces, vocabulary
from input_fns.tokenizers.characters import characters

_FILE = "charsmap.tsv"  # keys are in base64, since some are line ends; values start with "="
_LONGEST_KEY = 5


def write(precompiled: str, directory: str) -> None:
    """The table is a double-array trie (Aoe, 1989), followed by the replacements."""
    content = base64.b64decode(precompiled)
    size = int.from_bytes(content[:4], "little")
    units, replacements = np.frombuffer(content, "<u4", size // 4, 4), content[4 + size :]

    def base_of(nodes: np.ndarray) -> np.ndarray:
        return nodes ^ (units[nodes] >> 10 << ((units[nodes] & 512) >> 6))

    lines, keys, nodes = [], [b""], np.zeros(1, np.uint32)
    for _ in range(_LONGEST_KEY):
        labels = np.arange(1, 256, dtype=np.uint32)
        children = np.minimum(base_of(nodes)[:, np.newaxis] ^ labels, len(units) - 1)
        parents, found = np.nonzero(units[children] & 0x800000FF == labels)
        keys = [keys[parent] + bytes([at + 1]) for parent, at in zip(parents, found, strict=True)]
        nodes = children[parents, found]
        is_leaf = units[nodes] & 256 > 0
        for index in np.flatnonzero(is_leaf):
            start = int(units[base_of(nodes[index])] & 0x7FFFFFFF)
            value = replacements[start : replacements.index(0, start)]
            lines.append(base64.urlsafe_b64encode(keys[index]).rstrip(b"=") + b"\t=" + value)
        keys, nodes = [keys[index] for index in np.flatnonzero(~is_leaf)], nodes[~is_leaf]
    vocabulary.write(os.path.join(directory, _FILE), lines)


def _grapheme() -> str:
    control, before, after = (characters()[n] for n in ("controls", "prepended", "extending"))
    return rf"\r\n|[{control}]|[{before}]*[^{control}][{after}]*"


def in_client(directory: str) -> Step:
    table = Vocabulary(os.path.join(directory, _FILE), "pairs")
    return step(
        normalised, graphemes=for_python(_grapheme()), table=table, longest_key=_LONGEST_KEY
    )


class Charsmap:
    def __init__(self, directory: str) -> None:
        path = os.path.join(directory, _FILE)
        lines = tf.lookup.TextFileInitializer(path, tf.string, 0, tf.string, 1)
        self._table = vocabulary.static_table(lines, "")

    def __call__(self, texts: tf.Tensor) -> tf.Tensor:
        graphemes = pieces.cut(texts, _grapheme(), rb"\0" + pieces.MARK)
        distinct, places = tf.unique(graphemes.values)
        parts = tf.strings.unicode_split(distinct, "UTF-8")
        replaced = pieces.joined(parts.with_values(self._replaced(parts.values, parts.values)))
        # The table has no key that starts with another, so one start at most is found.
        is_short = tf.strings.length(distinct) <= _LONGEST_KEY
        for size in range(1, _LONGEST_KEY + 1):
            start = tf.where(is_short, tf.strings.substr(distinct, 0, size), "")
            replaced = self._replaced(start, replaced)
        return pieces.joined(graphemes.with_values(tf.gather(replaced, places)))

    def _replaced(self, keys: tf.Tensor, otherwise: tf.Tensor) -> tf.Tensor:
        found = self._table.lookup(tf.io.encode_base64(keys))
        return tf.where(tf.equal(found, ""), otherwise, tf.strings.regex_replace(found, "^=", ""))
