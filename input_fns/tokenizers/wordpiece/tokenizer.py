"""WordPiece (Wu et al., 2016), as BERT has it: the longest piece that fits, again and again."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from input_fns.clients.pieces import wordpiece
from input_fns.clients.settings import Step, rules_for_python, step
from input_fns.tokenizers.pieces import VOCABULARY, PieceVocabulary, Rules, Tokenizer
from input_fns.tokenizers.wordpiece.words import FILE, Splitter, rewrites, write_replacements

CONTINUES = "##"  # starts a piece that does not start a word
LONGEST_WORD = 100  # in characters; a longer one is unknown


class WordPiece(Tokenizer):
    def __init__(self, known: PieceVocabulary, directory: str) -> None:
        super().__init__(known, directory)
        self._split = Splitter(known.rules, directory)

    @staticmethod
    def adopt(stated: Mapping[str, Any], ids: Mapping[str, int], directory: str) -> Rules:
        """tokenizer_config.json has the last word, under "settings"."""
        for part, usual in (
            ("normalizer", "BertNormalizer"),
            ("pre_tokenizer", "BertPreTokenizer"),
        ):
            if (kind := (stated.get(part) or {}).get("type", usual)) != usual:
                raise ValueError(f"is WordPiece with the {part} {kind}")
        if (prefix := stated["model"].get("continuing_subword_prefix", CONTINUES)) != CONTINUES:
            raise ValueError(f"is WordPiece with the prefix {prefix!r}")

        def setting(name: str, in_normalizer: str, default: bool) -> bool:
            normalizer = stated.get("normalizer") or {}
            values = (stated["settings"].get(name), normalizer.get(in_normalizer), default)
            return next(bool(value) for value in values if value is not None)

        lowercase = setting("do_lower_case", "lowercase", "A" not in ids)
        rules = Rules(
            lowercase=lowercase,
            strip_accents=setting("strip_accents", "strip_accents", lowercase),
            split_chinese=setting("tokenize_chinese_chars", "handle_chinese_chars", True),
        )
        write_replacements(rules, directory)
        return rules

    def words(self, texts: tf.Tensor) -> tf.RaggedTensor:
        return self._split(texts)

    def split_words(self, words: tf.Tensor) -> tf.RaggedTensor:
        return _ragged(self._match(words))

    def split_in_client(self) -> Step:
        rules = rules_for_python(rewrites(self.known.rules))
        return step(
            wordpiece,
            rules=rules[:-1],
            characters=self._file(FILE) if self.known.rules.replaces_characters else {},
            marks=rules[-1:],
            ids=self._file(VOCABULARY),
            unknown=self.known.unknown_id,
            longest_word=LONGEST_WORD,
        )

    def _match(self, words: tf.Tensor) -> tf.Tensor:
        """[N] -> [N, most pieces], padded with -1. Each turn takes every word's longest next piece.

        Pieces are cut by bytes: a cut inside a character matches nothing.
        """

        def take_piece(rests: tf.Tensor, found: tf.Tensor, failed: tf.Tensor) -> Any:
            rows = tf.where(tf.not_equal(rests, ""))
            rest = tf.gather_nd(rests, rows)
            left = tf.strings.length(rest)
            sizes = tf.range(tf.minimum(tf.reduce_max(left), self.known.longest_piece)) + 1
            starts = tf.strings.substr(rest[:, tf.newaxis], tf.zeros_like(sizes), sizes)
            prefix = tf.where(tf.shape(found)[1] > 0, CONTINUES, "")
            ids = self.ids(tf.strings.join([prefix, starts]))
            size = tf.reduce_max(tf.where(ids >= 0, sizes, 0), axis=1)
            piece = tf.gather(ids, tf.maximum(size - 1, 0), batch_dims=1)
            taken = tf.where(size > 0, tf.minimum(size, left), left)
            column = tf.tensor_scatter_nd_update(tf.fill(tf.shape(rests), -1), rows, piece)
            return (
                tf.tensor_scatter_nd_update(rests, rows, tf.strings.substr(rest, taken, left)),
                tf.concat([found, column[:, tf.newaxis]], axis=1),
                tf.tensor_scatter_nd_update(failed, rows, piece < 0),
            )

        too_long = tf.strings.length(words, unit="UTF8_CHAR") > LONGEST_WORD
        _, found, failed = tf.while_loop(
            lambda rests, *_: tf.reduce_any(tf.not_equal(rests, "")),
            take_piece,
            (tf.where(too_long, "", words), tf.zeros([tf.size(words), 0], tf.int32), too_long),
            shape_invariants=tuple(map(tf.TensorShape, ([None], [None, None], [None]))),
        )
        failed, unknown = failed[:, tf.newaxis], self.known.unknown_id
        return tf.concat([tf.where(failed, unknown, -1), tf.where(failed, -1, found)], 1)


def _ragged(padded: tf.Tensor) -> tf.RaggedTensor:
    present = padded >= 0
    lengths = tf.math.count_nonzero(present, axis=1)
    values = tf.gather_nd(padded, tf.where(present))
    return tf.RaggedTensor.from_row_lengths(values, lengths, validate=False)
