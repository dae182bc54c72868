"""Reads the names of images' classes as numbers or as sets of labels, where the task says so."""

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from input_fns.errors import DataError
from input_fns.sources.names import listed
from input_fns.sources.source import ColumnSpec, Layout, ReaderOptions, Rows, Source
from input_fns.sources.tables import label_survey, labels
from input_fns.sources.tables.chunk import Chunk
from input_fns.sources.tables.set_survey import SetSurvey
from input_fns.sources.tables.source import checked


class NamedLabels(Source):
    def __init__(self, spec: str, images: Source, options: ReaderOptions) -> None:
        self.name, self.description = images.name, images.description
        self._spec, self._images = spec, images
        self._options = dataclasses.replace(checked(options), label_map={})  # `images` renames

    def fingerprint(self) -> str:
        return self._images.fingerprint()

    def survey(self, wanted: ColumnSpec) -> Layout:
        options = self._options
        if options.label_columns[1:]:
            raise self._needs_table()
        layout = self._images.survey(wanted)
        if len(layout.label_counts) == 1:
            raise DataError(
                f"{self._spec}: has only one class, {listed(layout.label_counts)}, but at least "
                "two are needed; give each class a subfolder, or list the images and their labels "
                "in a CSV file"
            )
        survey = label_survey.start(self._spec, layout.label_column, options, wanted)
        if survey.kind in (None, "classes"):
            return dataclasses.replace(layout, task_notes=("classification of images",))
        names = [name for name, count in layout.label_counts.items() for _ in range(count)]
        chunk = self._chunk(layout, names, 0)
        survey.add(chunk)
        found = survey.finish()
        if found.column.kind == "multilabel":
            sets = SetSurvey(self._spec, found, options)
            sets.add(chunk)
            found = sets.finish()
        warnings = (*layout.warnings, *found.warnings)
        layout = dataclasses.replace(layout, warnings=warnings, task_notes=(found.note,))
        return layout.with_labels([found.column])

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        if labelled and layout.targets[1:]:
            raise self._needs_table()
        before = 0
        for rows in self._images.read(layout, labelled=labelled):
            if rows.labels and layout.targets:
                chunk = self._chunk(layout, rows.labels, before)
                (column,) = layout.targets
                found = labels.answers(chunk, column.name, column, self._options)
                for row in (row for row, answer in enumerate(found) if answer is None):
                    cause = f"its class, {rows.labels[row]!r}, is no number; rename or remove it"
                    raise DataError(f"{chunk.where(row)}: {cause}")
                rows = dataclasses.replace(rows, labels=found.tolist())
            before += len(rows)
            yield rows

    def _chunk(self, layout: Layout, names: Sequence[str], before: int) -> Chunk:
        columns = {layout.label_column: pa.array(names, pa.string())}
        return Chunk(self._spec, columns, before + 1 + np.arange(len(names)), "image")

    def _needs_table(self) -> DataError:
        return DataError(
            f"{self._spec}: gives each image one label; for several targets, name a CSV file with "
            "a column of the images' paths and a column for each target"
        )
