"""What the image readers have in common: one input, and labels that may be renamed."""

import collections
import logging
import os
import re
from collections.abc import Iterable

from input_fns.errors import DataError
from input_fns.sources.source import Column, ColumnSpec, Layout, ReaderOptions, Shading

INPUT = "image"

log = logging.getLogger("input_fns.sources.images")


def short_name(folder: str) -> str:
    name = os.path.basename(os.path.abspath(folder))
    return re.sub(r"[^\w.]+", "-", name).strip("-.") or "images"


def require_images(wanted: ColumnSpec, where: str) -> None:
    if "image" not in wanted.kinds:
        kinds = " or ".join(wanted.kinds)
        raise DataError(
            f"{where}: holds images, but this model learns from {kinds} columns; "
            "choose an image model"
        )


def renamed(labels: Iterable[object], options: ReaderOptions) -> list[str]:
    return [options.label_map.get(label, label) for label in map(str, labels)]


def image_column(shape: Iterable[int], shading: Shading | None = None) -> Column:
    return Column(INPUT, "image", shape=tuple(map(int, shape)), shading=shading or Shading())


def image_layout(
    column: Column,
    labels: Iterable[str],
    warnings: Iterable[str] = (),
    label_column: str = "label",
) -> Layout:
    counts = collections.Counter(labels)
    return Layout(
        inputs=(column,),
        label_column=label_column,
        label_counts=dict(sorted(counts.items())),
        rows=counts.total(),
        warnings=tuple(warnings),
    )
