"""Records as JSON Lines. A value that is not finite is written as null, as JSON demands."""

import json
import logging
import math
import os
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf

from hooks.files import Appender, write_text
from hooks.json_shapes import NUMBER, fits

METRICS = "metrics.jsonl"
LAYERS = "layers.jsonl"
FINDINGS = "findings.jsonl"
PARAMETERS = "parameters.jsonl"

Record = dict[str, Any]

_VARIABLE = {"shape": [int], "gradient_magnitudes?": [NUMBER], "*": NUMBER}
_RECTIFIED = dict.fromkeys(("zero_share", "units", "dead_units", "batches", "rows"), NUMBER)
_SHAPES = {
    METRICS: {"kind": str, "step": int, "*": NUMBER},
    LAYERS: {
        "step": int,
        "variables": {"*": _VARIABLE},
        "activations": {"*": (_RECTIFIED, {"zero_share": NUMBER, "*": ()})},
        "*": NUMBER,
    },
    FINDINGS: {"step": int, **dict.fromkeys(("kind", "title", "layer", "evidence", "advice"), str)},
    PARAMETERS: {"name": str, "shape": [int], "count": int, "frozen": bool},
}

_log = logging.getLogger(__name__)


def read(model_dir: str, name: str) -> list[Record]:
    """The whole records, with NaN for null; a kill may have left half of one."""
    path = os.path.join(model_dir, name)
    if not tf.io.gfile.exists(path):
        return []
    with tf.io.gfile.GFile(path, "rb") as file:
        lines = file.read().splitlines()
    records = [_record(line, _SHAPES.get(name, dict)) for line in lines]
    if None in records[:-1]:
        _log.warning("%s: line %d is damaged; leaving it out", path, records.index(None) + 1)
    return [record for record in records if record is not None]


def _record(line: bytes, shape: Any) -> Record | None:
    try:
        record = json.loads(line, object_hook=_nan_for_null)
    except ValueError:
        return None
    return record if fits(record, shape) else None


def write(model_dir: str, name: str, records: Iterable[Record]) -> None:
    write_text(os.path.join(model_dir, name), "".join(map(_line, records)))


class Journal(Appender):
    def __init__(self, model_dir: str, name: str) -> None:
        super().__init__(model_dir, lambda: tf.io.gfile.GFile(os.path.join(model_dir, name), "a"))
        self._name = name

    def keep(self, wanted: Callable[[Record], bool]) -> list[Record]:
        self.close()
        records = [record for record in read(self._folder, self._name) if wanted(record)]
        write(self._folder, self._name, records)
        return records

    def append(self, record: Record) -> None:
        self.write(_line(record))


def _line(record: Record) -> str:
    return json.dumps(_null_for_non_finite(record)) + "\n"


def _null_for_non_finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _null_for_non_finite(item) for key, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _nan_for_null(record: Record) -> Record:
    return {key: math.nan if value is None else value for key, value in record.items()}
