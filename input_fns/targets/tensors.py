"""The labels that a user's own input_fn gives: a tensor, a dict of them, or None."""

from typing import Any

import tensorflow as tf

from input_fns.features.tensor import stored_names
from input_fns.sources.own_dataset import LABEL_PREFIX
from input_fns.sources.source import Rows
from input_fns.store.shards import Tensors
from input_fns.targets.target import Target


class OwnLabels(Target, name="tensors"):
    kind, is_per_example = "tensor", False

    def _stored_names(self) -> dict[str, str]:
        names = stored_names(self.layout)
        return {column.name: names[column.name] for column in self.layout.label_tensors}

    def store(self, rows: Rows) -> Tensors:
        return {ours: tf.constant(rows.inputs[name]) for name, ours in self._stored_names().items()}

    def encode(self, stored: Tensors) -> Any:
        names = self._stored_names().items()
        labels = {name.removeprefix(LABEL_PREFIX): stored[ours] for name, ours in names}
        return labels.get("", labels or None)
