"""Arrays as the JSON that TF Serving would write."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np


def to_json(name: str, values: np.ndarray) -> Any:
    if values.dtype == np.float32:
        # Through a string, each is the shortest decimal that is the same float32.
        return values.astype(str).astype(np.float64).tolist()
    if values.dtype != object:
        return values.tolist()

    def written(value: bytes | str) -> Any:
        data = value.encode() if isinstance(value, str) else value
        if name.endswith("_bytes"):
            return {"b64": base64.b64encode(data).decode()}
        return data.decode(errors="replace")

    return np.array([written(v) for v in values.flat], object).reshape(values.shape).tolist()


def by_row(columns: Mapping[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
