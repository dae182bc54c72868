"""Texts and sentences as the ids of their words."""

import collections
import itertools
import math
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from input_fns.clients.cells import Columns, Rules, padded, rewritten

Ids = Mapping[str, int]


def split_words(text: str, *, rules: Rules, max_length: int) -> list[str]:
    """The `rules` put spaces round marks and symbols. The first `max_length` words are kept."""
    return list(filter(None, rewritten(text, rules).split(" ")))[:max_length]


def word_id(word: str, *, ids: Ids, lowercase: bool, unknown: int) -> int:
    """A word's id is the number of its line, from 0, in the vocabulary `ids`."""
    return ids.get(word.lower() if lowercase else word, unknown)


def word_shape(word: str, *, patterns: Sequence[str]) -> int:
    """A word's shape is the number, from 1, of the first pattern that it fits, or else 0."""
    return next((n for n, one in enumerate(patterns, start=1) if re.fullmatch(one, word)), 0)


def word_affixes(word: str, *, buckets: int) -> list[int]:
    """A word's affixes are hashes of its first four and last three characters, in lower case."""
    start, ending = word.lower()[:4], f"  {word.lower()}"[-3:]
    return [fingerprint(start.encode()) % buckets, buckets + fingerprint(ending.encode()) % buckets]


def fingerprint(data: bytes) -> int:
    """FarmHash's Fingerprint64 of 1 to 16 bytes."""
    k0, k2, mask, size = 0xC3A5C85C97CB3127, 0x9AE16A3B2F90404F, 2**64 - 1, len(data)
    if size < 4:
        x = ((data[0] + (data[size // 2] << 8)) * k2 ^ (size + (data[-1] << 2)) * k0) & mask
        return (x ^ x >> 47) * k2 & mask
    width, factor = 8 if size >= 8 else 4, k2 + 2 * size
    first, last = (int.from_bytes(part, "little") for part in (data[:width], data[-width:]))
    u, v = size + (first << 3), last
    if size >= 8:
        first = (first + k2) & mask
        u = ((last >> 37 | last << 27) * factor + first) & mask
        v = ((first >> 25 | first << 39) + last) * factor & mask
    for _ in range(2):
        u = (u ^ v) * factor & mask
        u ^= u >> 47
    return u * factor & mask


def words_of_texts(
    columns: Columns,
    *,
    prefixes: Mapping[str, str],
    split: Callable[[str], list[str]],
    of_word: Mapping[str, Callable[[str], Any]],
) -> Columns:
    """Each text is split into words, which `length` counts. The other inputs are padded with 0."""
    found: dict[str, Any] = {}
    for column, prefix in prefixes.items():
        texts = list(map(split, columns[column]))
        found[prefix + "length"] = list(map(len, texts))
        for name, encode in of_word.items():
            encoded = [list(map(encode, words)) for words in texts]
            found[prefix + name] = padded(encoded, 0, np.shape(encode("a")))
    return found


def weighted_terms(
    columns: Columns,
    *,
    texts: Sequence[str],
    split: Callable[[str], list[str]],
    term_id: Callable[[str], int],
    idf: Sequence[str],
) -> Columns:
    """`terms` has each text's different known words and word pairs, padded with 0.

    `tfidf` has their weights, (1 + the log of the count) * idf, scaled to the length 1.
    """
    terms, weights = [], []
    for row in zip(*(columns[name] for name in texts), strict=True):
        for words in map(split, row):
            pairs = map(" ".join, itertools.pairwise(words))
            counts = collections.Counter(filter(None, map(term_id, [*words, *pairs])))
            tfidf = [(1 + math.log(count)) * float(idf[term]) for term, count in counts.items()]
            terms.append(list(counts))
            weights.append(np.divide(tfidf, math.hypot(*tfidf) or 1))
    shape = (len(terms) // len(texts), len(texts), -1)
    return {"terms": padded(terms, 0).reshape(shape), "tfidf": padded(weights, 0.0).reshape(shape)}


def sentences(
    columns: Columns,
    *,
    tokens: str,
    rules: Rules,
    encode: Callable[[list[list[str]]], Columns],
    further: Mapping[str, tuple[str, Callable[[str], int]]],
) -> Columns:
    """`length` counts each sentence's tokens. `extra1` and so on are the ids of further columns."""

    def tidied(column: str) -> list[list[str]]:
        composed = ([unicodedata.normalize("NFC", one) for one in row] for row in columns[column])
        return [[rewritten(one, rules) for one in row] for row in composed]

    found = {"length": list(map(len, columns[tokens])), **encode(tidied(tokens))}
    for name, (column, id_of) in further.items():
        rows = zip(tidied(column), found["length"], strict=True)
        found[name] = padded([[*map(id_of, [*row, *[""] * n][:n])] for row, n in rows], 0)
    return found


def words_and_spellings(
    rows: list[list[str]],
    *,
    id_of_word: Callable[[str], int],
    id_of_character: Callable[[str], int],
    max_word_length: int,
) -> Columns:
    """`words` has the tokens' ids, and `spellings` each token's row in `characters`.

    That has the ids of the characters of the batch's different tokens. All are padded with 0.
    """
    distinct = {token: n for n, token in enumerate(dict.fromkeys(itertools.chain([""], *rows)))}
    return {
        "words": padded([list(map(id_of_word, row)) for row in rows], 0),
        "spellings": padded([[distinct[token] for token in row] for row in rows], 0),
        "characters": padded([[*map(id_of_character, t[:max_word_length])] for t in distinct], 0),
    }


def stream_ids(
    text: str, *, rules: Rules, by_character: bool, id_of: Callable[[str], int], end_of_line: int
) -> list[int]:
    """A text's tokens are its characters or its words, and an end of line follows them."""
    text = rewritten(text, rules)
    tokens = text if by_character else filter(None, text.split(" "))
    return [end_of_line if token == "\n" else id_of(token) for token in [*tokens, "\n"]]


def end_to_end(columns: Columns, *, column: str, ids_of: Callable[[str], list[int]]) -> Columns:
    """`ids` has those of all the texts, one text after another, and `length` each text's count."""
    texts = list(map(ids_of, columns[column]))
    return {"ids": [one for text in texts for one in text], "length": list(map(len, texts))}
