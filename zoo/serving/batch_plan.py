"""How many rows to predict at a time, which of them together, and on how many threads."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.features.graph import Graph
from input_fns.features.photo import Photo
from input_fns.schema import Schema
from input_fns.sources.source import Rows
from zoo.base.runtime import usable_cores
from zoo.kernels import library
from zoo.serving.overlap import THREADS

MOST_ROWS = 256
# Of a batch. With a power of two, its transposed numbers would evict each other from the cache.
_TABLE_ROWS, _TABLE_CELLS = 2000, 30_000
_TABLE_GROUP = 1 << 15
_MOST_OUTPUTS = 1 << 18  # of a table's group
_MOST_PIXELS = 1 << 18  # with more, a layer's values no longer fit into a CPU's cache
_USUAL_SIDE = 224  # of a checkpoint's photos, which an export's schema does not state
_PADDED = ("text", "tokens", "sequence")


@dataclasses.dataclass(frozen=True)
class BatchPlan:
    """A group of consecutive rows is answered as one, from several runs of the model."""

    group_size: int
    batch_size: int
    padded_columns: Sequence[str] = ()

    @classmethod
    def of(cls, schema: Schema, outputs_of_a_row: int | None) -> "BatchPlan":
        columns = schema.layout.inputs
        # The batches that run side by side together take the memory of one.
        size = max(1, min(MOST_ROWS, schema.evaluation_batch_size(1)) // THREADS)
        if outputs_of_a_row and _is_plain_table(schema):
            group = min(_TABLE_GROUP, max(MOST_ROWS, _MOST_OUTPUTS // outputs_of_a_row))
            return cls(group, min(_TABLE_ROWS, max(size, _TABLE_CELLS // len(columns))))
        if (photo := schema.find(Photo)) and library.has_only_cpus():
            side = photo.settings.image_size or _USUAL_SIDE
            size = min(size, max(1, _MOST_PIXELS // side**2))
        return cls(MOST_ROWS, size, [one.name for one in columns if one.kind in _PADDED])

    def batches(self, group: Rows) -> tuple[np.ndarray | None, list[Rows]]:
        """Rows of like length go together. If that moves them, the array has each one's place."""
        if not self.padded_columns or len(group) <= self.batch_size:
            return None, list(group.parts(self.batch_size))
        cells: list[Any] = [group.inputs[name] for name in self.padded_columns]
        order = np.argsort(np.sum([list(map(len, one)) for one in cells], axis=0), kind="stable")
        return np.argsort(order), list(group.take(order).parts(self.batch_size))


def config_for_bulk(schema: Schema) -> Any:
    """A `ConfigProto`, or None. Where each core has a run of its own, small ops are best unshared.

    A process's first session sizes the threads of all later ones, so this is for a command.
    """
    cores = usable_cores()
    is_free = not any(name.startswith("TF_NUM_") for name in os.environ)
    if not (cores == THREADS and is_free and _is_plain_table(schema) and library.has_only_cpus()):
        return None
    return tf.compat.v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1)


def _is_plain_table(schema: Schema) -> bool:
    kinds = {column.kind for column in schema.layout.inputs}
    return bool(kinds) and kinds <= {"number", "category"} and not schema.find(Graph)
