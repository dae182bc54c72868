"""Reads word vectors in the text formats of GloVe, word2vec and fastText."""

import codecs
import io
import logging
from collections.abc import Iterator, Sequence

import numpy as np

from input_fns import compression, files
from input_fns.errors import DataError

_LONGEST_LINE = 1 << 20

_log = logging.getLogger(__name__)


def read(
    path: str, words: Sequence[bytes], most: int, lowercase: bool
) -> tuple[list[bytes], np.ndarray]:
    """Returns the vocabulary and its vectors, with NaN for a word that the file lacks.

    The file's first words join `words` until there are `most`, so that a model knows words that
    training did not show it. Of spellings that differ in case only, the first is taken.
    """
    found: dict[bytes, np.ndarray | None] = dict.fromkeys(words)
    size = 0
    for number, word, cells in _entries(path):
        size = len(cells)
        key = (word.lower() if lowercase else word).encode()
        wanted = found[key] is None if key in found else len(found) < most and word.isalnum()
        if wanted:
            found[key] = _numbers(cells, f"{path}, line {number}")
    covered = sum(found[word] is not None for word in words)
    if not covered:
        raise DataError(f"{path}: has no word of the training texts; check the hparam vectors")
    _log.info(
        "%s has vectors for %s of %s training words.", path, f"{covered:,}", f"{len(words):,}"
    )
    absent = np.full(size, np.nan, np.float32)
    return list(found), np.stack([absent if v is None else v for v in found.values()])


def _entries(path: str) -> Iterator[tuple[int, str, list[str]]]:
    size = 0
    for number, line in enumerate(_lines(path), start=1):
        if "\0" in line or len(line) > _LONGEST_LINE:
            raise DataError(
                f"{path}, line {number}: this is not a text file of word vectors; unpack it, or "
                "save the vectors as text with one word and its numbers on each line"
            )
        cells = [cell for cell in line.rstrip("\n").replace("\t", " ").split(" ") if cell]
        if not cells:
            continue
        if not size and len(cells) == 2 and all(cell.isdecimal() for cell in cells):
            size = int(cells[1])  # word2vec's header: the number of words, and their size
            continue
        size = size or len(cells) - 1
        # A few of GloVe's words hold spaces, so the numbers are counted from the right.
        if not size or len(cells) <= size:
            raise DataError(
                f"{path}, line {number}: expected a word and {size or 'its'} numbers, found "
                f"{len(cells) - 1}; correct or remove the line"
            )
        yield number, " ".join(cells[:-size]), cells[-size:]


def _lines(path: str) -> Iterator[str]:
    (resolved, *_) = files.resolve(path)
    try:
        with compression.open_plain(resolved) as file:
            is_utf16 = file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            text = io.TextIOWrapper(file, "utf-16" if is_utf16 else "utf-8-sig", errors="replace")
            while line := text.readline(_LONGEST_LINE + 1):
                yield line
    except compression.FAULTS as error:
        raise DataError(f"{path}: is cut short or damaged ({error}); fetch it again") from error


def _numbers(cells: list[str], place: str) -> np.ndarray:
    try:
        with np.errstate(over="ignore"):
            vector = np.array(cells, np.float32)
    except ValueError as error:
        raise DataError(f"{place}: {error}; correct or remove the line") from error
    if not np.isfinite(vector).all():
        raise DataError(f"{place}: holds a number that is not finite; correct or remove the line")
    return vector
