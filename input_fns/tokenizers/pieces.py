"""What all tokenizers of word pieces share. They use core ops, so that an export takes raw text."""

import abc
import dataclasses
import os
import re
from collections.abc import Mapping
from typing import Any, ClassVar

import tensorflow as tf

from input_fns.clients.pieces import pieces_of
from input_fns.clients.settings import Step, Vocabulary, for_python, step
from input_fns.tokenizers import vocabulary
from input_fns.tokenizers.characters import characters

VOCABULARY = "pieces.txt"
MARK = b"\xff"  # is in no UTF-8 text, so a regular expression can say with it where to cut
# In bytes for BPE, and in characters for Unigram. The work on a word grows with its square.
LONGEST_WORD = 4096

BERT_PIECES = {"pad": "[PAD]", "unknown": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Rules:
    """How a text is cleaned and split into words."""

    # Of WordPiece.
    lowercase: bool = False
    strip_accents: bool = False
    split_chinese: bool = True
    # Of BPE and Unigram.
    prefix_space: bool = False  # whether a text is read as if it followed a space
    # Of Unigram: what is replaced, in order. No pattern stands for SentencePiece's table.
    replacements: tuple[tuple[str, ...], ...] = ()
    drops_spaces: bool = False  # whether any run of white space only parts words

    @property
    def replaces_characters(self) -> bool:
        return self.lowercase or self.strip_accents


@dataclasses.dataclass(frozen=True)
class AddedToken:
    """It is found in a text before any cleaning, and may take the white space beside it along."""

    text: str
    id: int
    strips_left: bool = False
    strips_right: bool = False


@dataclasses.dataclass(frozen=True, kw_only=True)
class PieceVocabulary:
    kind: str = "WordPiece"
    rules: Rules
    vocab_size: int
    positions: int  # the most pieces that the network can read
    longest_piece: int  # in bytes
    pad_id: int
    unknown_id: int
    cls_id: int
    sep_id: int
    mask_id: int
    added_tokens: tuple[AddedToken, ...] | None = None  # None: the five above, as BERT spells them
    separators: int = 1  # between the texts of a pair
    has_segments: bool = True  # whether the network is told which text of a pair a piece is in
    max_length: int = 0  # that this run reads, counting [CLS] and [SEP]

    def added(self) -> tuple[AddedToken, ...]:
        of_bert = (AddedToken(t, getattr(self, f"{role}_id")) for role, t in BERT_PIECES.items())
        return tuple(of_bert) if self.added_tokens is None else self.added_tokens

    def room(self, texts: int) -> int:
        """The pieces that are left for one text or a pair, beside those round them."""
        return self.max_length - 2 - self.separators * (texts - 1)


class Tokenizer(abc.ABC):
    """Makes lookup tables, which a `Dataset.map` may use but not create."""

    word_prefix: ClassVar[str] = ""  # makes a token look as it would inside a text

    def __init__(self, known: PieceVocabulary, directory: str) -> None:
        self.known, self._directory = known, directory
        self._ids = vocabulary.table(os.path.join(directory, VOCABULARY), unknown=-1)

    @staticmethod
    @abc.abstractmethod
    def adopt(stated: Mapping[str, Any], ids: Mapping[str, int], directory: str) -> Rules:
        """Writes its own tables for a tokenizer.json. A ValueError says what it cannot follow."""

    @abc.abstractmethod
    def words(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """[B] of valid UTF-8 -> [B, (words)], none of them empty."""

    @abc.abstractmethod
    def split_words(self, words: tf.Tensor) -> tf.RaggedTensor:
        """[N] -> int32 [N, (pieces)]."""

    @abc.abstractmethod
    def split_in_client(self) -> Step:
        """`words` and `split_words`, from one text to its ids."""

    def in_client(self) -> Step:
        """`pieces`, of one text."""
        added = {for_python(one).removeprefix("(?a)"): n for one, n in self._added().items()}
        return step(pieces_of, added=added, split=self.split_in_client())

    def _file(self, name: str) -> Vocabulary:
        path = os.path.join(self._directory, name)
        return Vocabulary(path, "numbers" if name == VOCABULARY else "pairs")

    def ids(self, pieces: tf.Tensor) -> tf.Tensor:
        """int32, and -1 for what is no piece."""
        return tf.cast(self._ids.lookup(pieces), tf.int32)

    def pieces(self, texts: tf.Tensor) -> tf.RaggedTensor:
        """[B] -> int32 [B, (pieces)]."""
        spans, added = self._spans(tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8"))
        words = self.words(tf.where(added < 0, spans.values, ""))
        distinct, places = tf.unique(words.values)
        found = regrouped(tf.gather(self.split_words(distinct), places), words)
        return regrouped(_or_else(found, added), spans)

    def pieces_of_words(self, tokens: tf.Tensor) -> tf.RaggedTensor:
        """As `pieces`, but a token that cleaning leaves nothing of is the unknown piece."""
        pieces = self.pieces(self.word_prefix + tokens)
        return _or_else(pieces, tf.fill(tf.shape(tokens), self.known.unknown_id))

    def _spans(self, texts: tf.Tensor) -> tuple[tf.RaggedTensor, tf.Tensor]:
        """The added tokens and the stretches between them, and for each of those its id or -1."""
        patterns = self._added()
        spans = cut(texts, "|".join(patterns), MARK + rb"\0" + MARK)
        ids = tf.fill(tf.shape(spans.values), -1)
        for pattern, number in patterns.items():
            ids = tf.where(tf.strings.regex_full_match(spans.values, pattern), number, ids)
        return spans, ids

    def _added(self) -> dict[str, int]:
        """The added tokens' ids by their patterns, the longest first."""
        spaces = f"[{characters()['white_space']}]*"
        return {
            spaces * token.strips_left + literal(token.text) + spaces * token.strips_right: token.id
            for token in sorted(self.known.added(), key=lambda token: -len(token.text))
        }


def literal(text: str) -> str:
    """A pattern that RE2 reads as this text."""
    return re.sub(r"[^A-Za-z0-9]", lambda one: rf"\x{{{ord(one[0]):X}}}", text)


def cut(texts: tf.Tensor, pattern: str, marked: bytes) -> tf.RaggedTensor:
    """[B] -> [B, (parts)]: each match becomes `marked`, whose MARKs part them. None is empty."""
    parts = tf.strings.split(tf.strings.regex_replace(texts, pattern, marked), MARK)
    return kept(parts, tf.not_equal(parts.values, ""))


def kept(rows: tf.RaggedTensor, mask: tf.Tensor) -> tf.RaggedTensor:
    """`mask` is of their values."""
    before = tf.cumsum(tf.pad(tf.cast(mask, tf.int64), [[1, 0]]))
    values = tf.gather(rows.values, tf.where(mask)[:, 0])
    return tf.RaggedTensor.from_row_splits(
        values, tf.gather(before, rows.row_splits), validate=False
    )


def regrouped(inner: tf.RaggedTensor, outer: tf.RaggedTensor) -> tf.RaggedTensor:
    """`inner` has a row for each value of `outer`. Joins those that share a row of `outer`."""
    splits = tf.gather(inner.row_splits, outer.row_splits)
    return tf.RaggedTensor.from_row_splits(inner.values, splits, validate=False)


def joined(rows: tf.RaggedTensor) -> tf.Tensor:
    """[B, (strings)] -> [B]."""
    return tf.strings.unsorted_segment_join(rows.values, rows.value_rowids(), rows.nrows())


def places_in_words(units: tf.RaggedTensor) -> tf.Tensor:
    """int32, for each byte or character. The count starts anew after `LONGEST_WORD` of them."""
    starts = tf.gather(units.row_splits, units.value_rowids())
    return tf.cast((tf.range(tf.size(starts, tf.int64)) - starts) % LONGEST_WORD, tf.int32)


def _or_else(rows: tf.RaggedTensor, ids: tf.Tensor) -> tf.RaggedTensor:
    """Each empty row gets its id, unless that is negative."""
    is_filled = tf.equal(rows.row_lengths(), 0) & (ids >= 0)
    fillers = tf.gather(ids, tf.where(is_filled)[:, 0])
    sizes = tf.cast(is_filled, tf.int64)
    return tf.concat([rows, tf.RaggedTensor.from_row_lengths(fillers, sizes, validate=False)], 1)
