"""Texts and sentences as word pieces. A piece's id is the number of its line in pieces.txt."""

import base64
import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from input_fns.clients.cells import Columns, Rules, padded, rewritten
from input_fns.clients.words import Ids

Tokenize = Callable[[str], list[int]]


def pieces_of(text: str, *, added: Mapping[str, int], split: Tokenize) -> list[int]:
    """The special pieces are found first. The text between them is split by the tokenizer."""
    ids = []
    for span in filter(None, re.split(f"({'|'.join(added)})", text)):
        special = [n for pattern, n in added.items() if re.fullmatch(pattern, span)]
        ids += special[-1:] or split(span)
    return ids


def wordpiece(
    text: str,
    *,
    rules: Rules,
    characters: Mapping[str, str],
    marks: Rules,
    ids: Ids,
    unknown: int,
    longest_word: int,
) -> list[int]:
    """The tokenizer is BERT's WordPiece: of each word, the longest piece that fits, and so on."""

    def split(word: str) -> list[int]:
        found: list[int] = []
        while word and len(word) <= longest_word:
            starts = ("##" * bool(found) + word[:size] for size in range(len(word), 0, -1))
            if (piece := next(filter(ids.__contains__, starts), None)) is None:
                break
            word = word[len(piece) - 2 * bool(found) :]
            found.append(ids[piece])
        return [unknown] if word else found

    text = "".join(characters.get(one, one) for one in rewritten(text, rules))
    return [piece for word in rewritten(text, marks).split(" ") for piece in split(word)]


def byte_pairs(
    text: str,
    *,
    rules: Rules,
    words: str,
    alphabet: str,
    ids: Ids,
    merges: Mapping[str, str],
    longest_word: int,
) -> list[int]:
    """The tokenizer is GPT-2's byte-level BPE.

    A line of merges.tsv has `left * 2**31 + right`, and then `rank * 2**31 + the merged id`.
    """
    found = []
    for word in re.findall(words, rewritten(text, rules)):
        whole = [ids[alphabet[byte]] for byte in word.encode() if alphabet[byte] in ids]
        for start in range(0, len(whole), longest_word):
            parts = whole[start : start + longest_word]
            while True:
                pairs = (merges.get(str(a << 31 | b)) for a, b in itertools.pairwise(parts))
                if not (due := [(int(merge), at) for at, merge in enumerate(pairs) if merge]):
                    break
                merge, at = min(due)
                parts[at : at + 2] = [merge % 2**31]
            found += parts
    return found


def normalised(text: str, *, graphemes: str, table: Mapping[str, str], longest_key: int) -> str:
    """SentencePiece's table, charsmap.tsv, replaces a short grapheme whole, or else its parts."""

    def entry(key: bytes) -> str:
        return table.get(base64.urlsafe_b64encode(key).decode().rstrip("="), "")

    def replaced(match: re.Match[str]) -> str:
        whole = match[0].encode()
        sizes = range(1, longest_key + 1) if len(whole) <= longest_key else ()
        for found in filter(None, (entry(whole[:size]) for size in sizes)):
            return found[1:]
        return "".join((entry(one.encode()) or f"={one}")[1:] for one in match[0])

    return re.sub(graphemes, replaced, text)


def unigram(
    text: str,
    *,
    steps: Sequence[Callable[[str], str]],
    ids: Ids,
    scores: Mapping[str, str],
    longest_piece: int,
    unknown: int,
) -> list[int]:
    """The tokenizer is SentencePiece's unigram model: each word is cut in the likeliest way."""
    for normalise in steps:
        text = normalise(text)
    found = []
    for word in text.split(" "):
        best = [(0.0, 0, 0)]  # for each end: the score, where the last piece starts, and its id
        for end in range(1, len(word) + 1):
            best.append((-math.inf, 0, 0))
            for start in range(max(0, end - longest_piece), end):
                if (piece := ids.get(word[start:end], -1)) >= 0 or start == end - 1:
                    score = best[start][0] + float(scores[str(piece)])
                    best[end] = (score, start, piece) if score > best[end][0] else best[end]
        pieces: list[int] = []
        while len(best) > 1:
            _, start, piece = best[-1]
            pieces += [piece] if piece >= 0 or pieces[-1:] != [-1] else []
            del best[start + 1 :]
        found += [unknown if piece < 0 else piece for piece in reversed(pieces)]
    return found


def pieces_of_texts(
    columns: Columns,
    *,
    texts: Sequence[Sequence[str]],
    tokenize: Tokenize,
    room: int,
    first: int,
    separators: Sequence[int],
    padding: int,
) -> Columns:
    """`ids` is [CLS] text [SEP], and then any second text and [SEP], where `segments` is 1.

    The longer text is cut until they fit into `room`. `length` counts the ids without padding.
    """
    ids, segments = [], []
    joined = [map(" ".join, zip(*map(columns.__getitem__, one), strict=True)) for one in texts]
    for row in zip(*joined, strict=True):
        one, other, *_ = *map(tokenize, row), []
        half = room // 2 + (len(one) > len(other)) * (room % 2)
        one = one[: max(half, room - len(other))]
        start = [first, *one, *(separators if row[1:] else separators[:1])]
        rest = [*other[: room - len(one)], separators[0]] if row[1:] else []
        ids.append(start + rest)
        segments.append([0] * len(start) + [1] * len(rest))
    length = list(map(len, ids))
    return {"ids": padded(ids, padding), "segments": padded(segments, 0), "length": length}


def each_alone(
    columns: Columns,
    *,
    texts: Mapping[str, str],
    rules: Mapping[str, Rules],
    encode: Callable[[Columns], Columns],
) -> Columns:
    """Each of several texts is encoded by itself. The names of its inputs start with its role."""
    found: dict[str, Any] = {}
    for role, column in texts.items():
        cells = [rewritten(cell, rules.get(role, ())) for cell in columns[column]]
        found |= {f"{role}_{name}": values for name, values in encode({"text": cells}).items()}
    return found


def pieces_in_windows(
    rows: list[list[str]],
    *,
    tokenize: Tokenize,
    prefix: str,
    max_word_length: int,
    room: int,
    special: Sequence[int],
) -> Columns:
    """A sentence's pieces are cut into windows of `room`, each half a window after the last.

    `pieces` has the windows, each between [CLS] and [SEP], and `piece_count` their sizes.
    `first_pieces` gives each token's first piece: the window where it is most central, and where.
    """
    (first, last, unknown), stride = special, max(1, room // 2)
    windows: list[list[int]] = []
    places = []
    for row in rows:
        tokens = [tokenize(prefix + token)[:max_word_length] or [unknown] for token in row]
        pieces = [piece for token in tokens for piece in token]
        spare = max(len(pieces) - room, 0)
        starts = np.minimum(range(0, spare + stride, stride), spare)
        offsets = np.cumsum([0, *map(len, tokens)])[:-1]
        own = np.clip((offsets - (room - stride) // 2) // stride, 0, len(starts) - 1)
        places.append(np.stack([len(windows) + own, offsets - starts[own] + 1], axis=1))
        windows += [[first, *pieces[start : start + room], last] for start in starts]
    return {
        "pieces": padded(windows, last),
        "piece_count": list(map(len, windows)),
        "first_pieces": padded(places, 0),
    }
