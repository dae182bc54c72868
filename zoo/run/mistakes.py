"""The validation examples that a model gets most confidently wrong, for the report."""

import heapq
import tempfile
from typing import Any

import numpy as np

from input_fns.modalities import modality_of
from input_fns.modalities.base import LABEL
from input_fns.prepare import Evaluation
from zoo.heads.metrics import UNSEEN
from zoo.run.run import Run

_MOST = 24


def most_confident(run: Run, data: Evaluation, prefix: str) -> list[dict[str, Any]]:
    with tempfile.TemporaryDirectory() as scratch:
        batches = run.estimator(scratch).predict(
            run.evaluation_input_fn(data),
            predict_keys=["probabilities"],
            checkpoint_path=prefix,
            yield_single_examples=False,
        )
        tops = [(b["probabilities"].argmax(1), b["probabilities"].max(1)) for b in batches]
    predicted, probability = (np.concatenate(parts) for parts in zip(*tops, strict=True))
    true = np.concatenate([batch[LABEL] for batch in data.shards.batches([LABEL])])
    wrong = np.flatnonzero((predicted != true) & np.isfinite(probability))
    chosen = heapq.nlargest(_MOST, wrong, key=probability.__getitem__)

    modality = modality_of(run.schema)
    shown, start = {}, 0
    for batch in data.shards.batches():
        end = start + len(batch[LABEL])
        for index in (index for index in chosen if start <= index < end):
            shown[index] = modality.show({k: v[index - start].numpy() for k, v in batch.items()})
        start = end
    names = [*run.schema["labels"], UNSEEN]
    return [
        {
            "label": names[true[index]],
            "predicted": names[predicted[index]],
            "probability": float(probability[index]),
            **shown[index],
        }
        for index in chosen
    ]
