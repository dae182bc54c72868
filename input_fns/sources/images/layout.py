"""What the image readers have in common: one input, and labels that may be renamed."""

import collections
from collections.abc import Iterable

from input_fns.errors import DataError
from input_fns.sources.source import Column, ColumnSpec, Layout, ReaderOptions

INPUT = "image"


def require_images(wanted: ColumnSpec, where: str) -> None:
    if "image" not in wanted.kinds:
        kinds = " or ".join(wanted.kinds)
        raise DataError(
            f"{where}: holds images, but this model learns from {kinds} columns; "
            "choose an image model"
        )


def renamed(labels: Iterable[object], options: ReaderOptions) -> list[str]:
    return [options.label_map.get(label, label) for label in map(str, labels)]


def image_layout(
    shape: tuple[int, ...],
    labels: Iterable[str],
    warnings: Iterable[str] = (),
    label_column: str = "label",
) -> Layout:
    counts = collections.Counter(labels)
    return Layout(
        inputs=(Column(INPUT, "image", shape=tuple(map(int, shape))),),
        label_column=label_column,
        label_counts=dict(sorted(counts.items())),
        rows=counts.total(),
        warnings=tuple(warnings),
    )
