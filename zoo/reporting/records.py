"""Reads what a run folder holds so far."""

import dataclasses
from typing import Any

from hooks import journal
from input_fns.errors import DataError
from input_fns.schema import Schema
from zoo.heads.head import Head
from zoo.storage.folder import METRICS, MISTAKES, RunFolder, stored_schema


@dataclasses.dataclass(frozen=True)
class Records:
    config: dict[str, Any]
    best: dict[str, Any] | None
    best_metric: str | None
    evaluations: list[journal.Record]
    mistakes: Any  # None until the run finishes
    summaries: list[journal.Record]
    inspections: list[journal.Record]
    findings: list[journal.Record]
    parameters: list[journal.Record]
    examples: int
    head: Head | None


def read_records(folder: RunFolder) -> Records:
    config, model_dir = folder.read_config(), folder.root
    metrics = folder.read_json(METRICS) if folder.has(METRICS) else {}
    schema = stored_schema(config)
    try:
        head = Head.of(Schema.from_json({**schema, "features": {}}))
    except DataError:  # a report needs no module of the user's; it then lacks that head's sections
        head = None
    return Records(
        config=config,
        best=metrics.get("best"),
        best_metric=metrics.get("best_metric"),
        evaluations=metrics.get("evaluations") or [],
        mistakes=folder.read_json(MISTAKES) if folder.has(MISTAKES) else None,
        summaries=[r for r in journal.read(model_dir, journal.METRICS) if r["kind"] == "train"],
        inspections=journal.read(model_dir, journal.LAYERS),
        findings=journal.read(model_dir, journal.FINDINGS),
        parameters=journal.read(model_dir, journal.PARAMETERS),
        examples=schema["examples"],
        head=head,
    )
