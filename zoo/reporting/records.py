"""Reads what a run folder holds so far."""

import contextlib
import dataclasses
import json
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from hooks import journal
from input_fns.errors import DataError
from input_fns.files import read_bytes
from input_fns.schema import Schema
from zoo.display import trust
from zoo.display.markup import Markup
from zoo.heads.head import Head
from zoo.storage import assessment
from zoo.storage.documents import SHAPE_ERRORS, Document
from zoo.storage.folder import FOLDS, METRICS, MISTAKES, SEARCH, RunFolder, stored_schema

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Records:
    config: dict[str, Any]
    evaluations: list[journal.Record]
    summaries: list[journal.Record]
    inspections: list[journal.Record]
    findings: list[journal.Record]
    parameters: list[journal.Record]
    # Only the zoo's own runs have the rest.
    best: dict[str, Any] | None = None
    best_metric: str | None = None
    answers: Sequence[Markup | None] = ()  # the head's sections
    trust: Sequence[Markup | None] = ()
    examples: int = 0
    head: Head | None = None
    folds: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # folds.json
    study: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # search.json


def read_journals(model_dir: str, config: dict[str, Any]) -> Records:
    """What the hooks have written, for any Estimator."""
    metrics = journal.read(model_dir, journal.METRICS)
    return Records(
        config=config,
        evaluations=[record for record in metrics if record["kind"] == "evaluation"],
        summaries=[record for record in metrics if record["kind"] == "train"],
        inspections=journal.read(model_dir, journal.LAYERS),
        findings=journal.read(model_dir, journal.FINDINGS),
        parameters=journal.read(model_dir, journal.PARAMETERS),
    )


def read_records(folder: RunFolder) -> Records:
    config = folder.read_config()
    folder.refuse_lost_metrics()
    metrics = folder.read_record(METRICS)
    schema = stored_schema(config)
    try:
        with config.blamed_for("schema"):
            head = Head.of(Schema.from_json({**schema, "features": {}}))
    except DataError:  # a report needs no module of the user's; it then lacks that head's sections
        head = None
    return dataclasses.replace(
        read_journals(folder.root, config),
        best=metrics.get("best"),
        best_metric=metrics.get("best_metric"),
        evaluations=metrics.get("evaluations") or [],
        answers=_answers(folder, head, metrics) if head else [],
        trust=_trust(folder, head, metrics) if head else [],
        examples=schema["examples"],
        head=head,
        folds=folder.read_record(FOLDS),
        study=folder.read_record(SEARCH),
    )


def _trust(folder: RunFolder, head: Head, metrics: Document) -> list[Markup | None]:
    """A run that has gone on since it last finished may have another best checkpoint by now."""
    found = assessment.read(folder)
    if not found or found["step"] != (metrics.get("best") or {}).get("step"):
        return []
    pairs = zip(found["targets"], head.parts(), strict=True)
    return [section for target, part in pairs for section in trust.sections(target, part.title)]


def _answers(folder: RunFolder, head: Head, metrics: Document) -> list[Markup | None]:
    """There are no mistakes until the run finishes. Only the head knows what form they have."""
    best, path = metrics.get("best") or {}, folder.path(MISTAKES)
    if has_mistakes := folder.has(MISTAKES):
        with contextlib.suppress(*SHAPE_ERRORS):
            return head.report_sections(best, json.loads(read_bytes(path)))
    with metrics.blamed_for("best"):
        sections = head.report_sections(best, None)
    if has_mistakes:
        _log.warning("%s: is damaged, so the report lacks it; training again makes it anew", path)
    return sections
