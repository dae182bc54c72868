"""Puts a vocabulary, and any pretrained weights, into a schema's directory."""

import dataclasses
import logging
import os
from collections.abc import Iterable, Mapping
from typing import Any

import tensorflow as tf

from input_fns.encoding import Encoding
from input_fns.errors import DataError
from input_fns.tokenizers import vocabulary
from input_fns.tokenizers.wordpiece import learning, pretrained, weights, words
from input_fns.tokenizers.wordpiece.hub import Repository
from input_fns.tokenizers.wordpiece.tokenizer import VOCABULARY, PieceVocabulary

WEIGHTS = "pretrained.ckpt"

_MOST_WORDS = 200_000  # that a vocabulary is learnt from

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class FittedPieces:
    wordpiece: PieceVocabulary
    # The encoder's sizes, if a checkpoint or another run decides them.
    architecture: Mapping[str, Any] | None = None
    weights: str | None = None  # the name of a TensorFlow checkpoint in the directory
    # Whether it was saved with no head, as the models of sentence-transformers are.
    embeds_sentences: bool = False


def from_checkpoint(name: str, directory: str) -> FittedPieces:
    repository = Repository(name)
    architecture = pretrained.read_architecture(repository)
    pieces, rules = pretrained.read_vocabulary(repository, architecture["vocab_size"])
    weights.convert(repository, architecture, os.path.join(directory, WEIGHTS))
    words.write_replacements(rules, directory)
    _log.info(
        "Starting from %s: %d layers of size %d, and %s %s pieces.",
        repository.name,
        architecture["layers"],
        architecture["hidden_size"],
        f"{architecture.pop('vocab_size'):,}",
        "uncased" if rules.lowercase else "cased",
    )
    described = _write(pieces, rules, architecture.pop("positions"), directory)
    is_bare = repository.read_json("config.json").get("architectures") == ["BertModel"]
    return FittedPieces(described, architecture, WEIGHTS, is_bare)


def from_texts(texts: Iterable[tf.Tensor], encoding: Encoding, directory: str) -> FittedPieces:
    if encoding.vocab_size <= len(words.SPECIAL_PIECES):
        raise DataError(f"vocab_size={encoding.vocab_size} holds only the special pieces: raise it")
    rules = words.Rules(lowercase=encoding.lowercase, strip_accents=encoding.lowercase)
    words.write_replacements(rules, directory)
    split, counter = words.Splitter(rules, directory), vocabulary.Counter(_MOST_WORDS)
    for batch in texts:
        counter.add(split(batch).values)
    counts = {word.decode(): count for word, count in counter.counts().items()}
    pieces = learning.learn(counts, encoding.vocab_size, encoding.min_count)
    _log.info(
        "Learnt a vocabulary of %s pieces. The encoder starts at random; the hparam pretrained "
        "starts it from a checkpoint, which usually scores far better.",
        f"{len(pieces):,}",
    )
    return FittedPieces(_write(pieces, rules, encoding.max_length, directory))


def _write(
    pieces: list[str], rules: words.Rules, positions: int, directory: str
) -> PieceVocabulary:
    encoded = [piece.encode() for piece in pieces]
    vocabulary.write(os.path.join(directory, VOCABULARY), encoded)
    return PieceVocabulary(
        rules=rules,
        vocab_size=len(pieces),
        positions=positions,
        longest_piece=max(map(len, encoded)),
        **{f"{role}_id": pieces.index(piece) for role, piece in words.SPECIAL_PIECES.items()},
    )
