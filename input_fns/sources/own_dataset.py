"""A user's own `tf.data` pipeline as a source, to be split, shuffled and resumed as ours are."""

import functools
import glob
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.changes import FileWatch
from input_fns.errors import DataError, cause_of
from input_fns.sources.source import Column, ColumnSpec, Layout, Rows, Source
from input_fns.sources.stream import digest_of
from input_fns.store.holdout import content_hashes

# In `Rows.inputs`, the labels stand beside the features, under names that no feature can have.
LABEL_PREFIX = "label/"

_BATCH_VALUES = 1 << 18
_LARGEST_BATCH = 1024
_FEATURE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")


class OwnDataset(Source):
    """`input_fn(spec)` gives each example once, unbatched: features, or (features, labels)."""

    def __init__(self, spec: str, input_fn: Callable[[str], tf.data.Dataset]) -> None:
        stem = os.path.basename(spec.rstrip("/")).split(".")[0]
        self.name = re.sub(r"[^\w-]+", "-", stem).strip("-") or "data"
        self._spec = spec
        self._input_fn = input_fn
        self._watch = FileWatch()

    @functools.cached_property
    def _examples(self) -> tf.data.Dataset:
        """Each example as one flat dict."""
        dataset = self._input_fn(self._spec)
        if not isinstance(dataset, tf.data.Dataset):
            raise self._fault(f"returned a {type(dataset).__name__}; return a tf.data.Dataset")
        if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
            raise self._fault("never ends; remove its repeat(), since training repeats it")
        element = dataset.element_spec
        features, *labels = element if isinstance(element, tuple) else (element,)
        if not isinstance(features, Mapping) or not features or len(labels) > 1:
            raise self._fault("must give a dict of features, or a pair of that and the labels")
        for name in features:
            if not _FEATURE_NAME.fullmatch(str(name)):
                raise self._fault(f"has a feature {name!r}; use letters, digits and _ in its name")
        for name, spec in _flat(features, *labels).items():
            if not isinstance(spec, tf.TensorSpec) or not spec.shape.is_fully_defined():
                raise self._fault(
                    f"gives {name.rstrip('/')} no fixed shape; remove any batch(), and pad it or "
                    "state its shape with tf.ensure_shape"
                )
        return dataset.map(_flat)

    def _fault(self, cause: str) -> DataError:
        return DataError(f"the input_fn, for {self._spec}, {cause}")

    def _specs(self) -> dict[str, list[Any]]:
        specs = self._examples.element_spec
        return {name: [spec.dtype.name, spec.shape.as_list()] for name, spec in specs.items()}

    def _batches(self) -> Iterator[dict[str, tf.Tensor]]:
        values = sum(spec.shape.num_elements() for spec in self._examples.element_spec.values())
        size = int(np.clip(_BATCH_VALUES // max(values, 1), 1, _LARGEST_BATCH))
        try:
            yield from self._examples.batch(size)
        except tf.errors.OpError as error:
            raise self._fault(f"failed: {cause_of(error)}") from error

    @functools.cached_property
    def _count_and_sum(self) -> tuple[int, int]:
        for match in glob.glob(self._spec) or [self._spec]:
            inner = (os.path.join(top, n) for top, _, names in os.walk(match) for n in names)
            for path in inner if os.path.isdir(match) else [match]:
                self._watch.add(path)
        count = total = 0
        for batch in self._batches():
            hashes = content_hashes(batch).numpy()
            count, total = count + len(hashes), total + int(hashes.sum())
        return count, total % 2**64

    def fingerprint(self) -> str:
        """It ignores the order, so a pipeline that shuffles can still resume."""
        return digest_of(json.dumps([self._specs(), self._count_and_sum], sort_keys=True))

    def survey(self, wanted: ColumnSpec) -> Layout:
        specs, (count, _) = self._specs(), self._count_and_sum
        if not count:
            raise self._fault("gave no examples; check the path")
        columns = [
            Column(name, "tensor", shape=tuple(shape), dtype=dtype)
            for name, (dtype, shape) in specs.items()
        ]
        labels = tuple(column for column in columns if column.name.startswith(LABEL_PREFIX))
        inputs = tuple(column for column in columns if column not in labels)
        return Layout(inputs=inputs, label_tensors=labels, rows=count)

    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        columns, here = layout.inputs + (layout.label_tensors if labelled else ()), self._specs()
        for column in columns:
            if here.get(column.name) != (trained := [column.dtype, list(column.shape)]):
                raise self._fault(
                    f"gives {column.name.rstrip('/')} as {here.get(column.name, 'nothing')}, and "
                    f"it was {trained} in training; make them agree"
                )
        total = 0
        for batch in self._batches():
            total += int(content_hashes(batch).numpy().sum())
            yield Rows({column.name: batch[column.name].numpy() for column in columns})
        # Other examples are no fault in a random pipeline, nor are other files in a busy folder.
        if labelled and total % 2**64 != self._count_and_sum[1]:
            self._watch.check()


def _flat(features: Mapping[str, Any], labels: Any = None) -> dict[str, Any]:
    named = labels if isinstance(labels, Mapping) else {} if labels is None else {"": labels}
    return {**features, **{LABEL_PREFIX + name: value for name, value in named.items()}}
