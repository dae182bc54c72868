"""The second pass over a label column that holds sets of labels."""

import collections
import dataclasses

import numpy as np

from input_fns.errors import DataError
from input_fns.sources.names import counted, listed, shown
from input_fns.sources.source import ReaderOptions
from input_fns.sources.tables import label_checks, label_sets, labels
from input_fns.sources.tables.chunk import Chunk
from input_fns.sources.tables.label_survey import LabelFinding


class SetSurvey:
    """Counts the labels of a column once it is known how its cells hold them."""

    def __init__(self, source: str, found: LabelFinding, options: ReaderOptions) -> None:
        self.name, self._source, self._found = found.column.name, source, found
        self._renamed = labels.renaming(options.label_map, found.column.is_verbatim)
        self._counts: collections.Counter[str] = collections.Counter()
        self._largest = 0

    def add(self, chunk: Chunk) -> np.ndarray:
        """Never "", since the empty set is an answer too."""
        name = self.name if self.name in chunk.columns else None
        found, indices = labels.read(chunk, name, self._found.column.is_verbatim)
        sets = [label_sets.labels_in(cell, self._found.column, self._renamed) for cell in found]
        for one, size in zip(sets, np.bincount(indices, minlength=len(sets)).tolist(), strict=True):
            self._counts.update(dict.fromkeys(one, size))
            self._largest = max(self._largest, len(one))
        label_checks.check_count(self._source, self.name, self._counts)
        return np.array([repr(sorted(one)) for one in sets], object)[indices]

    def finish(self) -> LabelFinding:
        column = f"{self._source}: the label column {shown(self.name)}"
        if not self._counts:
            raise DataError(f"{column} is blank in every row")
        if set(self._counts.values()) == {self._found.answers}:
            raise DataError(
                f"{column} is {listed(self._counts)} in every row, so there is nothing to learn; "
                "check --label_column"
            )
        warnings = label_checks.spelling_warnings(self._counts)
        if self._largest == 1:
            warnings.append(
                f"no cell of {shown(self.name)} has two labels; if something else than "
                f"{shown(self._found.column.separator)} joins them, name it with --label_separator"
            )
        counted_column = dataclasses.replace(
            self._found.column, counts=dict(sorted(self._counts.items()))
        )
        note = f"{self._found.note} ({counted(len(self._counts), 'label')})"
        return LabelFinding(counted_column, note, warnings, self._found.answers)
