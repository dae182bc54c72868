"""A sample that is a small table."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa

from input_fns.sources import tables
from input_fns.sources.samples.sample import Sample, rows_of
from input_fns.sources.source import ColumnSpec, Layout, Part, ReaderOptions, Rows


class TableSample(Sample):
    def __init__(
        self,
        inputs: Mapping[str, Sequence[object]],
        labels: Sequence[str],
        options: ReaderOptions,
        part: Part,
    ) -> None:
        batch = pa.RecordBatch.from_pydict({**inputs, "label": labels})
        self._batch = batch.take(rows_of(part, np.array(labels)))
        self._table = tables.from_batches(
            self.name, lambda: iter([self._batch]), self.fingerprint, options
        )

    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps(self._batch.to_pydict()).encode()).hexdigest()

    def survey(self, wanted: ColumnSpec) -> Layout:
        return self._table.survey(wanted)

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        return self._table.read(layout, labelled=labelled)
