"""SentencePiece's unigram model (Kudo, 2018), as XLM-R has it: the likeliest cut of each word."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow as tf

from input_fns.clients import settings
from input_fns.clients.cells import rewritten
from input_fns.clients.pieces import unigram
from input_fns.tokenizers import charsmap, pieces, vocabulary
from input_fns.tokenizers.characters import characters
from input_fns.tokenizers.pieces import MARK, PieceVocabulary, Rules, Tokenizer

_SCORES = "scores.tsv"  # the log probability of each id; -1 stands for an unknown character
_SPACE = "▁"
_UNKNOWN_PENALTY = 10.0


class Unigram(Tokenizer):
    def __init__(self, known: PieceVocabulary, directory: str) -> None:
        super().__init__(known, directory)
        path = os.path.join(directory, _SCORES)
        lines = tf.lookup.TextFileInitializer(path, tf.int64, 0, tf.float64, 1)
        self._scores = vocabulary.static_table(lines, float("-inf"))
        if () in known.rules.replacements:
            self._charsmap = charsmap.Charsmap(directory)

    @staticmethod
    def adopt(stated: Mapping[str, Any], ids: Mapping[str, int], directory: str) -> Rules:
        *others, last = _steps(stated.get("pre_tokenizer"), "pretokenizers") or [{}]
        scheme = last.get("prepend_scheme", "always" if last.get("add_prefix_space") else "never")
        is_usual = last.get("replacement") == _SPACE and last.get("split", True)
        if not is_usual or scheme == "first" or others not in ([], [{"type": "WhitespaceSplit"}]):
            raise ValueError("is Unigram, but does not split texts into words as XLM-R's does")
        if stated["model"].get("byte_fallback"):
            raise ValueError("is Unigram with byte_fallback")
        scores = dict(enumerate(score for _, score in stated["model"]["vocab"]))
        scores[-1] = min(scores.values()) - _UNKNOWN_PENALTY
        lines = [f"{index}\t{score!r}".encode() for index, score in scores.items()]
        vocabulary.write(os.path.join(directory, _SCORES), lines)
        replacements = _replacements(_steps(stated.get("normalizer"), "normalizers"), directory)
        return Rules(
            prefix_space=scheme == "always",
            replacements=tuple(replacements),
            drops_spaces=bool(others),
        )

    def words(self, texts: tf.Tensor) -> tf.RaggedTensor:
        rules, space = self.known.rules, characters()["white_space"]
        for step in rules.replacements:
            texts = tf.strings.regex_replace(texts, *step) if step else self._charsmap(texts)
        if rules.drops_spaces:
            stretches = pieces.cut(texts, f"[{space}]+", MARK)
        else:
            stretches = tf.RaggedTensor.from_row_lengths(texts, tf.ones_like(texts, tf.int64))
        marked = tf.strings.regex_replace(stretches.values, " ", _SPACE)
        if rules.prefix_space:
            marked = tf.strings.regex_replace(marked, f"^[^{_SPACE}]", _SPACE + r"\0")
        return pieces.regrouped(pieces.cut(marked, _SPACE, MARK + rb"\0"), stretches)

    def split_in_client(self) -> settings.Step:
        def rewriting(*rewrites: tuple[str, ...]) -> settings.Step:
            return settings.step(rewritten, rules=settings.rules_for_python(rewrites))

        rules, table = self.known.rules, charsmap.in_client(self._directory)
        # In the end a space comes before each word.
        parting = (
            (f"[{characters()['white_space']}]+", " ") if rules.drops_spaces else (" ", _SPACE)
        )
        prefix = [(f"(^| )([^ {_SPACE}])", rf"\1{_SPACE}\2")] * rules.prefix_space
        steps = [rewriting(one) if one else table for one in rules.replacements]
        return settings.step(
            unigram,
            steps=[*steps, rewriting(parting, *prefix, (_SPACE, f" {_SPACE}"))],
            ids=self._file(pieces.VOCABULARY),
            scores=self._file(_SCORES),
            longest_piece=self.known.longest_piece,
            unknown=self.known.unknown_id,
        )

    def split_words(self, words: tf.Tensor) -> tf.RaggedTensor:
        """Viterbi's search, in all words at once. They lie end to end, as C characters."""
        units = tf.strings.unicode_split(words, "UTF-8")
        place = pieces.places_in_words(units)
        ids, scores, sizes = self._candidates(units.values, place)
        count, longest = tf.size(place), tf.reduce_max(tf.pad(place + 1, [[1, 0]]))

        def forwards(step: tf.Tensor, best: tf.Tensor, chosen: tf.Tensor) -> Any:
            ends = tf.cast(tf.where(tf.equal(place, step)), tf.int32)  # [E, 1]
            before = tf.gather(best, tf.maximum(ends - sizes, 0))
            before *= tf.cast(sizes <= step, tf.float64)  # nothing comes before a word's start
            totals = before + tf.gather_nd(scores, ends)
            most = tf.reduce_max(totals, axis=1)
            # Of equal totals, the longest piece wins.
            size = tf.reduce_max(tf.where(totals >= most[:, tf.newaxis], sizes, 1), axis=1)
            update = tf.tensor_scatter_nd_update
            return step + 1, update(best, ends, most), update(chosen, ends, size)

        def backwards(ends: tf.Tensor, is_end: tf.Tensor) -> Any:
            is_end = tf.tensor_scatter_nd_update(is_end, ends, tf.ones_like(ends[:, 0], tf.bool))
            size = tf.gather(chosen, ends)
            return tf.boolean_mask(ends - size, (size <= tf.gather(place, ends))[:, 0]), is_end

        start = (0, tf.zeros([count], tf.float64), tf.ones([count], tf.int32))
        *_, chosen = tf.while_loop(lambda step, *_: step < longest, forwards, start)
        lasts = tf.cast(tf.where(tf.equal(tf.roll(place, -1, 0), 0)), tf.int32)
        _, is_end = tf.while_loop(
            lambda ends, _: tf.size(ends) > 0,
            backwards,
            (lasts, tf.zeros([count], tf.bool)),
            shape_invariants=(tf.TensorShape([None, 1]), tf.TensorShape([None])),
        )
        found = tf.gather(ids, chosen - 1, batch_dims=1)
        is_unknown = is_end & (found < 0)
        is_fused = is_unknown & tf.roll(is_unknown, 1, 0) & (place > 0)  # a run is one piece
        found = units.with_values(tf.where(found < 0, self.known.unknown_id, found))
        return pieces.kept(found, is_end & ~is_fused)

    def _candidates(self, units: tf.Tensor, place: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """The ids and scores [C, S] of the pieces that end at each character, and their sizes."""
        most = tf.minimum(tf.reduce_max(tf.pad(place, [[1, 0]])) + 1, self.known.longest_piece)
        sizes = tf.range(most) + 1
        borders = tf.cumsum(tf.pad(tf.strings.length(units), [[1, 0]]))  # in bytes
        fits = sizes <= place[:, tf.newaxis] + 1
        ends = tf.range(tf.size(units))[:, tf.newaxis] + 1
        starts = tf.gather(borders, tf.where(fits, ends - sizes, ends))
        lengths = tf.reshape(tf.gather(borders, ends) - starts, [-1])
        lengths = tf.where(lengths > self.known.longest_piece, 0, lengths)
        whole = tf.strings.reduce_join(units)[tf.newaxis]
        spelt = tf.strings.substr(whole, tf.reshape(starts, [-1]), lengths)
        ids = tf.reshape(self.ids(spelt), tf.shape(starts))
        keys = tf.where((ids < 0) & (sizes > 1), -2, ids)
        return ids, self._scores.lookup(tf.cast(keys, tf.int64)), sizes


def _steps(stated: Mapping[str, Any] | None, key: str) -> list[Mapping[str, Any]]:
    return list(stated.get(key, [stated])) if stated else []


def _replacements(steps: list[Mapping[str, Any]], directory: str) -> Iterator[tuple[str, ...]]:
    spaces = f"[{characters()['white_space']}]+"
    for step in steps:
        kind, pattern = step["type"], step.get("pattern", {})
        if kind == "Precompiled":
            if step["precompiled_charsmap"]:
                charsmap.write(step["precompiled_charsmap"], directory)
                yield ()
        elif kind == "Strip":
            ends = {"strip_left": f"^{spaces}", "strip_right": f"{spaces}$"}
            yield from ((end, "") for side, end in ends.items() if step[side])
        elif kind == "Replace" and pattern.get("Regex", " {2,}") == " {2,}":
            wanted = pattern.get("Regex") or pieces.literal(pattern["String"])
            yield wanted, step["content"].replace("\\", "\\\\")
        else:
            raise ValueError(f"is Unigram with the normalizer {kind}")
