"""The end of a dialogue, a good response to it and one to score, each as word pieces by itself.

Features: `context_ids`, `reference_ids` and `response_ids` [B, T], and a `_length` [B] for each.
"""

import dataclasses
from collections.abc import Collection

import tensorflow as tf

from input_fns.clients.pieces import each_alone
from input_fns.clients.settings import Step, rules_for_python, step
from input_fns.encoding import Encoding
from input_fns.features.feature import Tables
from input_fns.features.tfidf import TableTexts
from input_fns.features.wordpiece import PieceFeature
from input_fns.store.shards import Shards, Tensors
from input_fns.tokenizers.fitting import FittedPieces

# The option that names each column, and its role, which is also its usual name.
TEXT_ROLES = (
    ("context_column", "context"),
    ("reference_column", "reference"),
    ("text_column", "response"),
)
ROLES = tuple(role for _, role in TEXT_ROLES)


@dataclasses.dataclass(frozen=True, kw_only=True)
class DialogueEncoding(Encoding):
    context_turns: int = 1


class Dialogue(TableTexts, PieceFeature, name="dialogue"):
    settings: DialogueEncoding

    @property
    def _last_turns(self) -> list[tuple[str, str]]:
        """Rules that keep a context's last lines that are not blank."""
        kept = rf"[^\n]*(?:\n[^\n]*){{{self.settings.context_turns - 1}}}"
        return [(r"^\s+|\s+$", ""), (r"\n\s*", "\n"), (rf"^[\s\S]*\n({kept})$", r"\1")]

    def _texts(self, values: Tensors) -> list[tf.Tensor]:
        context, *responses = tf.unstack(values[self.key], len(ROLES), axis=1)
        context = tf.strings.unicode_transcode(context, "UTF-8", "UTF-8")
        for rule in self._last_turns:
            context = tf.strings.regex_replace(context, *rule)
        return [context, *responses]

    def fit(self, training: Shards) -> FittedPieces:
        batches = training.batches([self.key])
        return self.fit_pieces(texts for batch in batches for texts in self._texts(batch))

    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        encoded = (self.encode_texts([texts], tables) for texts in self._texts(values))
        pairs = zip(ROLES, encoded, strict=True)
        return {f"{role}_{name}": one[name] for role, one in pairs for name in ("ids", "length")}

    def client(self, needed: Collection[str]) -> Step:
        return step(
            each_alone,
            texts={role: one.name for role, one in zip(ROLES, self.columns, strict=True)},
            rules={"context": rules_for_python(self._last_turns)},
            encode=self.texts_in_client([["text"]]),
        )

    def describe(self) -> list[str]:
        return [f"{one.name} (the {role})" for role, one in zip(ROLES, self.columns, strict=True)]

    def evaluation_batch_size(self, batch_size: int) -> int:
        return max(1, self.batch_size_for_attention(1) // len(ROLES))
