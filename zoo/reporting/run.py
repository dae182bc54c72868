"""Reads what a run folder holds so far."""

import dataclasses
import json
import os
from typing import Any

import tensorflow as tf

from hooks import journal
from zoo.base.errors import ZooError


@dataclasses.dataclass(frozen=True)
class Run:
    config: dict[str, Any]
    best: dict[str, Any] | None
    best_metric: str | None
    evaluations: list[journal.Record]
    mistakes: list[dict[str, Any]] | None  # None until the run finishes
    summaries: list[journal.Record]
    inspections: list[journal.Record]
    findings: list[journal.Record]
    parameters: list[journal.Record]

    @property
    def modality(self) -> str:
        return str(self.config.get("schema", {}).get("modality"))


def read_run(model_dir: str) -> Run:
    config = _read_json(model_dir, "config.json")
    if config is None:
        raise ZooError(f"{model_dir} holds no run: it has no config.json. Check --model_dir.")
    metrics = _read_json(model_dir, "metrics.json") or {}
    return Run(
        config=config,
        best=metrics.get("best"),
        best_metric=metrics.get("best_metric"),
        evaluations=metrics.get("evaluations") or [],
        mistakes=_read_json(model_dir, "mistakes.json"),
        summaries=[r for r in journal.read(model_dir, journal.METRICS) if r["kind"] == "train"],
        inspections=journal.read(model_dir, journal.LAYERS),
        findings=journal.read(model_dir, journal.FINDINGS),
        parameters=journal.read(model_dir, journal.PARAMETERS),
    )


def _read_json(model_dir: str, name: str) -> Any:
    path = os.path.join(model_dir, name)
    if not tf.io.gfile.exists(path):
        return None
    with tf.io.gfile.GFile(path, "rb") as file:
        try:
            return json.loads(file.read())
        except ValueError as error:
            raise ZooError(f"{path} is damaged ({error}). Restore it, or train again.") from None
