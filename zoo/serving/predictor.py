"""Answers with an export, so that `zoo.predict` and a server cannot disagree."""

import tempfile
from collections.abc import Iterator
from typing import Any

import tensorflow as tf

from input_fns.modalities import modality_of
from input_fns.source import Rows, Source
from zoo.run.run import Run, Weights, Which
from zoo.serving import exporting

_BATCH_SIZE = 256


class Predictor:
    """Loads an export once, and answers many times."""

    def __init__(self, version: str) -> None:
        self.description = exporting.read_description(version)
        self._modality = modality_of(self.description["schema"])
        self._loaded = tf.saved_model.load(version)

    @classmethod
    def of_run(cls, run: Run, which: Which = "best", weights: Weights = "averaged") -> "Predictor":
        with run.snapshot(which) as checkpoint, tempfile.TemporaryDirectory() as scratch:
            version = exporting.find(run, checkpoint, weights)
            return cls(version or exporting.export(run, checkpoint, weights, scratch))

    def predict_source(self, source: Source) -> Iterator[list[dict[str, Any]]]:
        """One prediction for each example, in order, a batch at a time."""
        for rows in source.read(self._modality.layout, labelled=False):
            for start in range(0, len(rows), _BATCH_SIZE):
                part = slice(start, start + _BATCH_SIZE)
                inputs = {name: values[part] for name, values in rows.inputs.items()}
                yield self._answer(Rows(inputs, ids=rows.ids and rows.ids[part]))

    def _answer(self, rows: Rows) -> list[dict[str, Any]]:
        request = self._modality.request(rows)
        inputs = {i.name: tf.constant(request[i.name], i.dtype) for i in self._modality.inputs()}
        outputs = self._loaded.signatures["serving_default"](**inputs)
        classes = [name.decode() for name in outputs["classes"][0].numpy()]
        predictions = [
            # str gives the shortest decimal that is the same float32.
            {
                "label": label.decode(),
                "probabilities": {c: float(str(p)) for c, p in zip(classes, row, strict=True)},
            }
            for label, row in zip(
                outputs["label"].numpy(), outputs["probabilities"].numpy(), strict=True
            )
        ]
        if not rows.ids:
            return predictions
        return [{"id": name, **one} for name, one in zip(rows.ids, predictions, strict=True)]
