"""A task that assumes nothing about the model, as a user's own needs. The others extend it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from input_fns.modalities import modality_of
from input_fns.prepare import Evaluation
from input_fns.schema import Schema
from input_fns.sources.source import Rows
from zoo.base.errors import ZooError
from zoo.heads.metrics import plain_figures
from zoo.serving import rest

Prediction = dict[str, Any]
# From the names of predictions to their batches, over the validation data in order.
Predict = Callable[[Sequence[str]], Iterator[Mapping[str, np.ndarray]]]


class Task:
    has_classification_signature = False

    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self.modality = modality_of(schema)

    def metrics(self, of_the_model: Iterable[str]) -> list[str]:
        """Those that this data has. The first chooses the best checkpoint unless a flag does."""
        return list(of_the_model)

    def metrics_per_class(self) -> list[str]:
        """What else `--best_metric` may name, as in `f1:spam`."""
        return []

    def evaluation_batch_size(self, batch_size: int) -> int:
        return max(batch_size, 256)

    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> dict[str, Any]:
        """What `Estimator.evaluate` returned, as JSON."""
        return plain_figures(results, data.shards.examples)

    def mistakes(self, data: Evaluation, predict: Predict) -> list[dict[str, Any]] | None:
        """Validation examples for the report, or None if it has no such section."""
        return None

    def predictions(self, outputs: rest.Arrays, rows: Rows) -> list[Prediction]:
        """One for each row, from what the export's default signature returned."""
        for name, values in outputs.items():
            if values.shape[:1] != (len(rows),):
                raise ZooError(
                    f"the prediction {name!r} has the shape {list(values.shape)} for {len(rows)} "
                    "examples; make the batch its first dimension"
                )
        return rest.by_row({name: rest.to_json(name, values) for name, values in outputs.items()})
