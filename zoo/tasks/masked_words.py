"""Filling in the pieces that a text hides behind [MASK]."""

from collections.abc import Mapping
from typing import Any

from input_fns.prepare import Evaluation
from input_fns.sources.source import Rows
from input_fns.tokenizers.wordpiece.tokenizer import CONTINUES
from input_fns.tokenizers.wordpiece.words import SPECIAL_PIECES
from zoo.base.errors import ZooError
from zoo.serving import rest
from zoo.tasks.pieces import BoundedBatches
from zoo.tasks.task import Prediction

_MASK = SPECIAL_PIECES["mask"]


class MaskedWords(BoundedBatches):
    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> dict[str, Any]:
        results = dict(results)
        if not results.pop("hidden_per_batch"):
            raise ZooError(
                "the evaluation text has no word that this model's vocabulary can spell, so there "
                "is nothing to score; check that it is the right file, in the model's language"
            )
        return super().summarise(results, data)

    def predictions(self, outputs: rest.Arrays, rows: Rows) -> list[Prediction]:
        texts = self.modality.request(rows)["text"]
        pieces, chances = (rest.to_json(n, outputs[n]) for n in ("pieces", "probabilities"))
        predictions = []
        for row, (text, count) in enumerate(zip(texts, outputs["length"], strict=True)):
            masks = [dict(zip(pieces[row][n], chances[row][n], strict=True)) for n in range(count)]
            best = [choices[0] for choices in pieces[row][:count]]
            predictions.append({"text": _filled(text, best), "masks": masks})
        return predictions


def _filled(text: str, pieces: list[str]) -> str:
    """A [MASK] past the encoder's window has no piece, and stays."""
    filled, *rests = text.split(_MASK, len(pieces))
    for piece, rest_of_text in zip(pieces, rests, strict=True):
        if piece.startswith(CONTINUES):
            filled, piece = filled.rstrip(), piece.removeprefix(CONTINUES)
        filled += piece + rest_of_text
    return filled
