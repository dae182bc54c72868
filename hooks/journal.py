"""Records as JSON Lines. A value that is not finite is written as null, as JSON demands."""

import json
import math
import os
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf

from hooks.files import Appender, write_text

METRICS = "metrics.jsonl"
LAYERS = "layers.jsonl"
FINDINGS = "findings.jsonl"
PARAMETERS = "parameters.jsonl"

Record = dict[str, Any]


def read(model_dir: str, name: str) -> list[Record]:
    """The whole records, with NaN for null; a kill may have left half of one."""
    path = os.path.join(model_dir, name)
    if not tf.io.gfile.exists(path):
        return []
    with tf.io.gfile.GFile(path, "rb") as file:
        lines = file.read().splitlines()
    records = []
    for line in lines:
        try:
            record = json.loads(line, object_hook=_nan_for_null)
        except ValueError:
            continue
        if isinstance(record, dict):
            records.append(record)
    return records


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
