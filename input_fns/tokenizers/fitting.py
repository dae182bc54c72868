"""Puts a vocabulary of word pieces, and any pretrained weights, into a schema's directory."""

import dataclasses
import logging
import os
from collections.abc import Iterable, Mapping
from typing import Any

import tensorflow as tf

from input_fns.encoding import Encoding
from input_fns.errors import DataError
from input_fns.pretrained import weights
from input_fns.pretrained.description import PretrainedModel, describe
from input_fns.pretrained.hub import Repository
from input_fns.tokenizers import pretrained, vocabulary
from input_fns.tokenizers.pieces import BERT_PIECES, VOCABULARY, PieceVocabulary, Rules, Tokenizer
from input_fns.tokenizers.wordpiece import learning, words

_MOST_WORDS = 200_000  # that a vocabulary is learnt from

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class FittedPieces:
    wordpiece: PieceVocabulary
    # The sizes of a BERT that another run decides, or a checkpoint did before format 6.
    architecture: Mapping[str, Any] | None = None
    weights: str | None = None  # the name of a TensorFlow checkpoint in the directory
    embeds_sentences: bool = False  # as the models of sentence-transformers do
    pretrained: PretrainedModel | None = None

    def tokenizer(self, directory: str) -> Tokenizer:
        return pretrained.TOKENIZERS[self.wordpiece.kind](self.wordpiece, directory)

    def reading(self, max_length: int) -> "FittedPieces":
        """At most that many pieces."""
        most = min(max_length, self.wordpiece.positions)
        return dataclasses.replace(
            self, wordpiece=dataclasses.replace(self.wordpiece, max_length=most)
        )


def from_checkpoint(name: str, directory: str) -> FittedPieces:
    repository = Repository(name)
    model = describe(repository, warn=True)
    known = pretrained.adopt(repository, model, directory)
    is_bare = model.config.get("architectures") == ["BertModel"]
    copied = weights.copy(repository, directory)
    return FittedPieces(known, None, copied, is_bare or bool(model.pooling), model)


def from_texts(texts: Iterable[tf.Tensor], encoding: Encoding, directory: str) -> FittedPieces:
    if encoding.vocab_size <= len(BERT_PIECES):
        raise DataError(f"vocab_size={encoding.vocab_size} holds only the special pieces: raise it")
    rules = Rules(lowercase=encoding.lowercase, strip_accents=encoding.lowercase)
    words.write_replacements(rules, directory)
    split, counter = words.Splitter(rules, directory), vocabulary.Counter(_MOST_WORDS)
    special = "|".join(piece.replace("[", r"\[") for piece in BERT_PIECES.values())
    for batch in texts:
        valid = tf.strings.unicode_transcode(batch, "UTF-8", "UTF-8")
        counter.add(split(tf.strings.regex_replace(valid, special, " ")).values)
    counts = {word.decode(): count for word, count in counter.counts().items()}
    pieces = [
        piece.encode() for piece in learning.learn(counts, encoding.vocab_size, encoding.min_count)
    ]
    _log.info(
        "Learnt a vocabulary of %s pieces. The encoder starts at random; the hparam pretrained "
        "starts it from a checkpoint, which usually scores far better.",
        f"{len(pieces):,}",
    )
    vocabulary.write(os.path.join(directory, VOCABULARY), pieces)
    roles = {f"{role}_id": pieces.index(piece.encode()) for role, piece in BERT_PIECES.items()}
    known = PieceVocabulary(
        rules=rules,
        vocab_size=len(pieces),
        positions=encoding.max_length,
        longest_piece=max(map(len, pieces)),
        **roles,  # type: ignore[arg-type]
    )
    return FittedPieces(known)
