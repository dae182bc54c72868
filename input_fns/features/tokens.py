"""The tokens of sentences, as words and as characters.

Features: those of `token_columns`, and `words` [B, T]; `characters` [U, L] of the batch's U
different tokens, and `spellings` [B, T], which says which of them each token is.
"""

import dataclasses
from collections.abc import Mapping

import tensorflow as tf

from input_fns.clients.settings import Step, step
from input_fns.clients.words import words_and_spellings
from input_fns.features.feature import Tables
from input_fns.features.text import FittedWords, WordFeature
from input_fns.features.token_columns import TOKENS, TokenColumns, commonest, counted, stored_values
from input_fns.features.unknown_values import Lookup
from input_fns.store.shards import Shards, Tensors
from input_fns.tokenizers import words as tokenizer

_CHARACTERS = "characters"
_MOST_CHARACTERS = 10_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class FittedTokens(FittedWords):
    alphabet_size: int
    column_sizes: Mapping[str, int]


class Tokens(TokenColumns, WordFeature, name="tokens"):
    fitted: FittedTokens

    def is_needed(self) -> bool:
        return self.settings.encoder != "bert"

    def fit(self, training: Shards) -> FittedTokens:
        settings, sizes = self.settings, self.fit_columns(training)
        characters = (self._characters(batch).values for batch in stored_values(training, TOKENS))
        # Those seen once stand in for those never seen.
        size = self.fit_values(_CHARACTERS, characters, _MOST_CHARACTERS, 2, _CHARACTERS)
        words = (tokenizer.fold(one, settings.lowercase) for one in stored_values(training, TOKENS))
        counter = counted(words, settings.vocab_size)
        fitted = self.fit_words(counter, commonest(counter, settings.min_count, "words"))
        return FittedTokens(**vars(fitted), alphabet_size=size, column_sizes=sizes)

    def vocabularies(self) -> dict[str, int]:
        return {**super().vocabularies(), f"{_CHARACTERS}.txt": self.fitted.alphabet_size}

    def lookups(self) -> list[Lookup]:
        return [
            self.word_lookup(self.columns[0].name, TOKENS, lambda c: tf.strings.split(c).values)
        ]

    def tables(self) -> Tables:
        return {**super().tables(), **self.vocabulary_table(_CHARACTERS)}

    def encode_tokens(
        self, tokens: tf.Tensor, which: tf.Tensor, length: tf.Tensor, tables: Tables
    ) -> Tensors:
        words = tables["words"].lookup(tokenizer.fold(tokens, self.settings.lowercase))
        characters = self._characters(tokens)
        characters = characters.with_values(tables[_CHARACTERS].lookup(characters.values))
        return {
            "words": tf.gather(words, which),
            "spellings": which,
            _CHARACTERS: tf.pad(characters.to_tensor(), [[0, 0], [0, 1]]),
        }

    def tokens_in_client(self) -> Step:
        return step(
            words_and_spellings,
            id_of_word=self.word_id_in_client(),
            id_of_character=self.lookup_in_client(_CHARACTERS),
            max_word_length=self.settings.max_word_length,
        )

    def _characters(self, tokens: tf.Tensor) -> tf.RaggedTensor:
        starts = tf.strings.substr(tokens, 0, self.settings.max_word_length, unit="UTF8_CHAR")
        return tf.strings.unicode_split(starts, "UTF-8")
