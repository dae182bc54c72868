"""One label for each example."""

import heapq
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from input_fns.modalities.base import LABEL
from input_fns.prepare import Evaluation
from input_fns.sources.source import Rows
from zoo.heads.metrics import UNSEEN, summarise
from zoo.serving import rest
from zoo.tasks.task import Predict, Prediction, Task

_MOST_MISTAKES = 24


class Classification(Task):
    has_classification_signature = True

    def metrics(self, of_the_model: Iterable[str]) -> list[str]:
        return [name for name in of_the_model if name != "auc" or len(self.schema["labels"]) == 2]

    def metrics_per_class(self) -> list[str]:
        scores = ("precision", "recall", "f1")
        return [f"{score}:{label}" for label in self.schema["labels"] for score in scores]

    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> dict[str, Any]:
        return summarise(results, self.schema["labels"], data.unseen)

    def predictions(self, outputs: rest.Arrays, rows: Rows) -> list[Prediction]:
        classes = rest.to_json("classes", outputs["classes"][0])
        labels, chances = (rest.to_json(name, outputs[name]) for name in ("label", "probabilities"))
        return [
            {"label": label, "probabilities": dict(zip(classes, row, strict=True))}
            for label, row in zip(labels, chances, strict=True)
        ]

    def mistakes(self, data: Evaluation, predict: Predict) -> list[dict[str, Any]]:
        """Those that the model is most confident of."""
        chances = (batch["probabilities"] for batch in predict(["probabilities"]))
        tops = [(batch.argmax(1), batch.max(1)) for batch in chances]
        predicted, probability = (np.concatenate(parts) for parts in zip(*tops, strict=True))
        true = np.concatenate([batch[LABEL] for batch in data.shards.batches([LABEL])])
        wrong = np.flatnonzero((predicted != true) & np.isfinite(probability))
        chosen = heapq.nlargest(_MOST_MISTAKES, wrong, key=probability.__getitem__)

        shown, start = {}, 0
        for batch in data.shards.batches():
            end = start + len(batch[LABEL])
            for index in (index for index in chosen if start <= index < end):
                stored = {name: values[index - start].numpy() for name, values in batch.items()}
                shown[index] = self.modality.show(stored)
            start = end
        names = [*self.schema["labels"], UNSEEN]
        return [
            {
                "label": names[true[index]],
                "predicted": names[predicted[index]],
                "probability": float(probability[index]),
                **shown[index],
            }
            for index in chosen
        ]
