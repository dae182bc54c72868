"""Numeric sequences. Features: `sequence`, float32 [B, T, channels], and `length`, int32 [B].

Each channel is standardised; padding and missing values are 0. T is at least 1.
"""

import dataclasses
import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.clients.cells import padded_sequences
from input_fns.clients.settings import Step, step
from input_fns.features import raw_cells
from input_fns.features.feature import Arrays, Feature, Input, Tables, warn_of_cut
from input_fns.sources.source import Rows
from input_fns.sources.tables import rewrites
from input_fns.store.shards import Shards, Tensors

_FARTHEST = 10.0  # standard deviations; a wild value must not saturate the network


@dataclasses.dataclass(frozen=True)
class FittedSequence:
    mean: tuple[float, ...] = ()  # of each channel
    deviation: tuple[float, ...] = ()


class NumericSequence(Feature, name="sequence"):
    kind = "sequence"
    fitted: FittedSequence

    @property
    def channels(self) -> int:
        return self.columns[0].shape[0]

    def store(self, rows: Rows) -> Tensors:
        sequences = rows.inputs[self.columns[0].name]
        return {"floats": tf.constant([one.astype("<f4").tobytes() for one in sequences])}

    def _decoded(self, floats: bytes) -> np.ndarray:
        return np.frombuffer(floats, "<f4").reshape(-1, self.channels)

    def fit(self, training: Shards) -> FittedSequence:
        count, total, squares = np.zeros((3, self.channels))
        overlong = 0
        for batch in training.batches(["floats"]):
            sequences = [self._decoded(floats) for floats in batch["floats"].numpy()]
            overlong += sum(len(one) > self.settings.max_length for one in sequences)
            values = np.concatenate(sequences).astype(np.float64)
            count += np.sum(~np.isnan(values), axis=0)
            total += np.nansum(values, axis=0)
            squares += np.nansum(values**2, axis=0)
        warn_of_cut(overlong, "sequences", f"{self.settings.max_length} steps")
        mean = total / np.maximum(count, 1)
        deviation = np.sqrt(np.maximum(squares / np.maximum(count, 1) - mean**2, 0))
        constant = deviation <= 1e-7 * np.abs(mean)
        return FittedSequence(
            tuple(mean.tolist()), tuple(np.where(constant, 1, deviation).tolist())
        )

    def load(self, stored: Tensors) -> Tensors:
        step_bytes = 4 * self.channels
        length = tf.strings.length(stored["floats"]) // step_bytes
        longest = tf.clip_by_value(tf.reduce_max(length), 1, self.settings.max_length)
        flat = tf.io.decode_raw(stored["floats"], tf.float32, fixed_length=longest * step_bytes)
        return {"sequence": tf.reshape(flat, [-1, longest, self.channels]), "length": length}

    def inputs(self) -> list[Input]:
        column = self.columns[0].name
        return [
            Input("sequence", tf.float32, (None, self.channels), column, missing=math.nan),
            Input("length", tf.int32),
        ]

    def request(self, rows: Rows) -> Arrays:
        sequences = rows.inputs[self.columns[0].name]
        length = np.minimum([len(one) for one in sequences], self.settings.max_length)
        padded = np.zeros((len(length), length.max(), self.channels), np.float32)
        for row, one, steps in zip(padded, sequences, length, strict=True):
            row[:steps] = one[:steps]
        return {"sequence": padded, "length": length.astype(np.int32)}

    def example_request(self) -> Arrays:
        return self.request(Rows({self.columns[0].name: [np.ones((2, self.channels), np.float32)]}))

    def parse_examples(self, serialized: tf.Tensor) -> Tensors:
        """An example's `sequence` is one flat list: the first step's channels, then the next."""
        parsed = tf.io.parse_example(serialized, {"sequence": tf.io.RaggedFeature(tf.float32)})
        return self._padded(parsed["sequence"])

    def raw_inputs(self) -> list[Input]:
        return [Input("sequence", tf.string, (), self.columns[0].name, "")]

    def example_cells(self) -> Arrays:
        return {"sequence": np.array([str([[1] * self.channels] * 2)], object)}

    def parse_cells(self, cells: Tensors) -> Tensors:
        rules = rewrites.of_lists(self.layout.style.decimal)
        return self._padded(raw_cells.lists(cells["sequence"], rules, self.channels))

    def _padded(self, flat: tf.RaggedTensor) -> Tensors:
        steps = tf.RaggedTensor.from_row_lengths(
            tf.reshape(flat.values, [-1, self.channels]), flat.row_lengths() // self.channels
        )
        return {"sequence": steps.to_tensor(), "length": tf.cast(steps.row_lengths(), tf.int32)}

    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        mean, deviation = np.array([self.fitted.mean, self.fitted.deviation], np.float32)
        sequence = values["sequence"][:, : self.settings.max_length]
        steps = tf.shape(sequence)[1]
        length = tf.clip_by_value(values["length"], 0, steps)
        standard = (sequence - mean) / deviation
        present = tf.sequence_mask(length, steps)[..., tf.newaxis] & ~tf.math.is_nan(sequence)
        standard = tf.where(present, tf.clip_by_value(standard, -_FARTHEST, _FARTHEST), 0.0)
        standard = tf.pad(standard, [[0, 0], [0, tf.maximum(0, 1 - steps)], [0, 0]])
        standard.set_shape([None, None, self.channels])
        return {"sequence": standard, "length": length}

    def client(self, needed: Collection[str]) -> Step:
        column = self.columns[0].name
        return step(padded_sequences, column=column, max_length=self.settings.max_length)

    def show(self, stored: Mapping[str, Any]) -> Mapping[str, str]:
        sequence = self._decoded(stored["floats"])
        start = np.array2string(sequence[:2], precision=3, threshold=24, separator=", ")
        return {self.columns[0].name: f"{len(sequence)} steps, starting {' '.join(start.split())}"}

    def describe(self) -> list[str]:
        return [f"sequences of {self.channels} channels"]
