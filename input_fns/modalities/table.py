"""Table rows. Features: `numbers`, float32 [B, bins], and `categories`, int64 ids [B, columns].

A table with no column of one kind has no such feature. Category column `i` gives id `i` to a
value that it does not know; a missing value is a category like any other.
"""

import logging
import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns import number_bins
from input_fns.modalities.base import Input, Modality
from input_fns.sources.source import Kind, Rows
from input_fns.sources.tables.cells import MISSING_CATEGORY, WHOLE_NUMBER
from input_fns.store.shards import Shards, Tensors
from input_fns.tokenizers import vocabulary

_CATEGORIES = "categories.txt"
_MISSING = f"(?i)^(?:{'|'.join(map(re.escape, sorted(MISSING_CATEGORY)))})$"

_log = logging.getLogger(__name__)


class TableModality(Modality):
    def _columns(self, kind: Kind) -> list[str]:
        return [column.name for column in self.layout.inputs if column.kind == kind]

    def _groups(self) -> dict[str, list[str]]:
        groups = {"numbers": self._columns("number"), "categories": self._columns("category")}
        return {group: names for group, names in groups.items() if names}

    def store(self, rows: Rows) -> Tensors:
        return {
            group: tf.constant(np.stack([rows.inputs[name] for name in names], axis=1))
            for group, names in self._groups().items()
        }

    def fit(self, training: Shards) -> dict[str, Any]:
        fitted: dict[str, Any] = {}
        if self._columns("number"):
            fitted["number_bins"] = number_bins.fit(training, "numbers", self.encoding.number_bins)
            self._warn_of_lost_digits(fitted["number_bins"])
        if names := self._columns("category"):
            counter = vocabulary.Counter(self.encoding.vocab_size)
            for batch in training.batches(["categories"]):
                counter.add(_keys(batch["categories"]))
            unknown = [f"{index} (unknown)".encode() for index in range(len(names))]
            entries = unknown + counter.most_common(self.encoding.min_count, "categories")
            vocabulary.write(self.path(_CATEGORIES), entries)
            fitted["vocab_size"] = len(entries)
        return fitted

    def _warn_of_lost_digits(self, bins: list[dict[str, Any]]) -> None:
        columns = [column for column in self.layout.inputs if column.kind == "number"]
        for column, fitted in zip(columns, bins, strict=True):
            edges = sorted(set(fitted["edges"]))
            is_narrow = edges[-1] - edges[0] < 1e-5 * abs(edges[0])
            if is_narrow and (column.distinct or math.inf) > 2 * len(edges):
                _log.warning(
                    "the values of %r differ only past their 7th digit or so, which float32 does "
                    "not keep; subtract %.6g from them",
                    column.name,
                    edges[0],
                )

    def inputs(self) -> list[Input]:
        inputs: dict[str, Input] = {}
        for column in self.layout.inputs:
            name = identifier(column.name)
            while name in inputs:
                name += "_"
            dtype, missing = (tf.float32, math.nan) if column.kind == "number" else (tf.string, "")
            inputs[name] = Input(name, dtype, column=column.name, missing=missing)
        return list(inputs.values())

    def request(self, rows: Rows) -> Mapping[str, np.ndarray]:
        return {one.name: rows.inputs[str(one.column)] for one in self.inputs()}

    def receive(self, inputs: Tensors) -> Tensors:
        by_column = {one.column: inputs[one.name] for one in self.inputs()}
        return {
            group: tf.stack([by_column[name] for name in names], axis=1)
            for group, names in self._groups().items()
        }

    def tables(self) -> Mapping[str, Any]:
        if not self._columns("category"):
            return {}
        return {"categories": vocabulary.table(self.path(_CATEGORIES), unknown=-1)}

    def encode(self, values: Tensors, tables: Mapping[str, Any]) -> Tensors:
        features = {}
        if "numbers" in values:
            bins = self.schema["fitted"]["number_bins"]
            features["numbers"] = number_bins.encode(values["numbers"], bins)
        if "categories" in values:
            ids = tables["categories"].lookup(_keys(values["categories"]))
            unknown = tf.range(ids.shape[1], dtype=tf.int64)
            features["categories"] = tf.where(ids < 0, unknown, ids)
        return features

    def show(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        cells = {}
        for group, names in self._groups().items():
            for name, value in zip(names, stored[group], strict=True):
                if group == "categories":
                    cells[name] = value.decode()
                else:
                    cells[name] = "" if np.isnan(value) else f"{value:.7g}"
        return {"inputs": {c.name: cells[c.name] for c in self.layout.inputs}, "image_png": None}


def _keys(categories: tf.Tensor) -> tf.Tensor:
    """`column:value` on one line, so that one vocabulary file serves all the columns."""
    # The readers have done the same to a file's cells, but a server's clients send raw ones.
    cells, places = tf.unique(tf.reshape(categories, [-1]))  # a batch repeats a few values
    cells = tf.strings.strip(tf.strings.regex_replace(cells, r"[\s\p{Z}\x00]+", " "))
    cells = tf.strings.regex_replace(cells, _MISSING, "")
    cells = tf.strings.regex_replace(cells, WHOLE_NUMBER, r"\1")
    is_boolean = tf.strings.regex_full_match(cells, "(?i)true|false")
    cells = tf.where(is_boolean, tf.strings.lower(cells), cells)
    prefixes = tf.constant([f"{index}:" for index in range(categories.shape[1])])
    return prefixes + tf.gather(cells, tf.reshape(places, [-1, categories.shape[1]]))


def identifier(column: str) -> str:
    """A name that every TensorFlow client accepts for an input."""
    name = re.sub(r"[^A-Za-z0-9_]+", "_", column).strip("_")
    return name if name[:1].isalpha() else f"column_{name}"
