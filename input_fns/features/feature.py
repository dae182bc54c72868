"""What it takes to learn from, and to serve, one kind of input column."""

import abc
import dataclasses
import functools
import logging
import os
import re
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import numpy as np
import tensorflow as tf

from input_fns.clients.cells import one_for_each
from input_fns.clients.settings import Step, step
from input_fns.encoding import Encoding
from input_fns.features import raw_cells
from input_fns.features.unknown_values import Lookup
from input_fns.pretrained.description import PretrainedModel
from input_fns.registry import Registered
from input_fns.sources.source import Column, Layout, Rows
from input_fns.sources.tables import rewrites
from input_fns.store.order import Order
from input_fns.store.shards import Shards, Tensors
from input_fns.tokenizers import vocabulary

Arrays = Mapping[str, np.ndarray]
Tables = Mapping[str, Any]

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Input:
    """One input of an export."""

    name: str
    dtype: tf.DType
    shape: tuple[int | None, ...] = ()  # after the batch dimension
    column: str | None = None  # where its values are in the user's files
    missing: str | float | None = None  # what to send for a missing value


@dataclasses.dataclass(frozen=True, eq=False)
class Growth:
    """A warm start has added to a feature's ids or values, so weights need more rows for them."""

    places: np.ndarray  # where each of the donor's rows now belongs
    size: int
    is_whole: bool = True  # if not, the rows of other features may follow in the same weights


@dataclasses.dataclass(frozen=True, eq=False)
class Feature(Registered, abc.ABC):
    """The layout's columns of one kind. Two paths lead to the model, and they share `encode`.

    training:  Rows -> store -> the cache -> load -> encode -> features
    serving:   Rows -> request -> the export's inputs -> receive -> encode -> features

    For ONNX and LiteRT: a client's columns -> client -> portable_inputs -> encode_portable.
    """

    kind: ClassVar[str]  # of its columns
    example: ClassVar[Any] = np.array(["example"], object)  # a made-up column of one row
    goes_by_name: ClassVar[bool] = False  # whether a warm start matches columns by their names
    grows: ClassVar[bool] = False  # whether `fit` adds to a donor's; if not, that is kept as it is
    fits_first: ClassVar[bool] = False  # whether `fit` needs no data, and `store` needs its result
    is_encoded_by_client: ClassVar[bool] = False  # if so, ONNX and LiteRT take its features

    layout: Layout
    settings: Encoding  # or a subclass's own dataclass; hparams of the same names fill it
    directory: str = ""  # for vocabularies
    fitted: Any = None  # what `fit` returned: JSON, or the dataclass that a subclass annotates
    donor: "Feature | None" = None  # while it is fitted: its like in the run of a warm start

    @functools.cached_property
    def columns(self) -> list[Column]:
        return [column for column in self.layout.inputs if column.kind == self.kind]

    def is_needed(self) -> bool:
        """The settings choose, where a model has two features for one kind of column."""
        return bool(self.columns)

    @property
    def pretrained(self) -> PretrainedModel | None:
        """The checkpoint that it encodes for. Its `fitted` then has `weights` too."""
        return getattr(self.fitted, "pretrained", None)

    def path(self, name: str) -> str:
        return os.path.join(self.directory, name)

    @abc.abstractmethod
    def store(self, rows: Rows) -> Tensors:
        """Dense columns [N, ...] for the cache. They depend on nothing fitted to data."""

    def storage_key(self) -> Any:
        """Whatever `store` depends on besides the layout, as JSON."""
        return None

    def fit(self, training: Shards) -> Any:
        """Finds statistics, and writes any vocabulary into the directory."""
        return None

    def vocabularies(self) -> dict[str, int]:
        """The number of lines in each file that `fit` wrote for `tables`."""
        return {}

    def continued(self, column: Column, new: Column) -> Column:
        """How a warm start from this feature reads `new`, which takes the place of `column`."""
        return dataclasses.replace(new, shape=column.shape)

    def donor_entries(self, file: str) -> list[bytes]:
        if self.donor is None or file not in self.donor.vocabularies():
            return []
        return vocabulary.read(self.donor.path(file))

    def write_vocabulary(self, file: str, entries: list[bytes], what: str) -> list[bytes]:
        """A donor's entries come first, so that they keep their ids. Returns all that it wrote."""
        known = self.donor_entries(file)
        entries = list(dict.fromkeys(known + entries))
        if known and len(entries) > len(known):
            _log.info("Warm start adds new %s: %s", what, f"{len(entries) - len(known):,}")
        vocabulary.write(self.path(file), entries)
        return entries

    def growth(self, donor: "Feature") -> list[Growth]:
        known = donor.vocabularies()
        sizes = self.vocabularies().items()
        return [Growth(np.arange(known[file]), size) for file, size in sizes if file in known]

    def lookups(self) -> list[Lookup]:
        """One for each column whose values may be unknown. An export's feature has no `fitted`."""
        return []

    def load(self, stored: Tensors) -> Tensors:
        return stored

    def tables(self) -> Tables:
        """Lookup tables for `encode`, which a `Dataset.map` may use but not create."""
        return {}

    @abc.abstractmethod
    def encode(self, values: Tensors, tables: Tables) -> Tensors:
        """The model's features."""

    @abc.abstractmethod
    def inputs(self) -> list[Input]:
        """The export's inputs."""

    def request(self, rows: Rows) -> Arrays:
        """A value for each of `inputs`."""
        return {one.name: rows.inputs[str(one.column)] for one in self.inputs()}

    def example_request(self) -> Arrays:
        """A batch of one that the export answers. No training row is in it."""
        return self.request(Rows({column.name: self.example for column in self.columns}))

    def parse_examples(self, serialized: tf.Tensor) -> Tensors:
        """The export's inputs from `tf.Example`s whose features are named as they are."""
        features = {
            one.name: tf.io.FixedLenFeature([], one.dtype, one.missing) for one in self.inputs()
        }
        return dict(tf.io.parse_example(serialized, features))

    def raw_inputs(self) -> list[Input]:
        """Those of the signature `raw`: a string for each column of the user's file."""
        return self.inputs()

    def example_cells(self) -> Arrays:
        """`example_request` for that signature."""
        return self.example_request()

    def parse_cells(self, cells: Tensors) -> Tensors:
        """The export's inputs from `raw_inputs`."""
        rules = {column.name: rewrites.of_words(column) for column in self.columns}
        return {
            one.name: raw_cells.rewritten(cells[one.name], rules.get(str(one.column), ()))
            for one in self.inputs()
        }

    def receive(self, inputs: Tensors) -> Tensors:
        return inputs

    def portable_inputs(self) -> list[Input]:
        return self.inputs()

    def encode_portable(self, inputs: Tensors) -> Tensors:
        """With only such ops as ONNX and LiteRT have."""
        return self.encode(self.receive(inputs), self.tables())

    def client(self, needed: Collection[str]) -> Step:
        """Plain Python, from `Rows.inputs` to those of its portable inputs that a network reads."""
        return step(one_for_each, inputs={one.name: one.column for one in self.inputs()})

    def show(self, stored: Mapping[str, Any]) -> Mapping[str, str | bytes]:
        """One stored example for the report: for each column a text, or a PNG file."""
        return {}

    def cells(self, stored: Tensors) -> Arrays:
        """Its columns as `Rows.inputs` had them, if the cache holds those."""
        return {}

    @abc.abstractmethod
    def describe(self) -> list[str]:
        """Its inputs in words. A warm start needs a run with the same."""

    def order(self) -> Order | None:
        """How its examples must be batched, if not in the usual way."""
        return None

    def evaluation_batch_size(self, batch_size: int) -> int:
        return max(batch_size, 256)

    def with_static_shapes(self, features: Tensors, batch_size: int) -> Tensors:
        """Padded as XLA needs them."""
        return features


class TableFeature(Feature):
    """Any number of a table's columns, stored side by side as [N, columns] under `key`.

    A subclass writes `encode`. If that gives floats [B, size] under `key`, then any model for
    tables takes it, for the columns that `--column_types` declares to be of its kind.
    """

    key: ClassVar[str]
    dtype: ClassVar[tf.DType] = tf.string
    missing: ClassVar[str | float] = ""
    goes_by_name = True

    def store(self, rows: Rows) -> Tensors:
        return {self.key: tf.constant(np.stack([rows.inputs[c.name] for c in self.columns], 1))}

    def inputs(self) -> list[Input]:
        return self._inputs

    @functools.cached_property
    def _inputs(self) -> list[Input]:
        return [
            Input(self.input_names[column.name], self.dtype, (), column.name, self.missing)
            for column in self.columns
        ]

    @functools.cached_property
    def input_names(self) -> dict[str, str]:
        """For all the table's columns, and then for those that dates and lists are split from."""
        columns: dict[str, str] = {}
        for column in (*(one.name for one in self.layout.inputs), *self.layout.split_columns):
            columns[input_name(column, columns)] = column
        return {column: name for name, column in columns.items()}

    def receive(self, inputs: Tensors) -> Tensors:
        return {self.key: tf.stack([inputs[one.name] for one in self.inputs()], axis=1)}

    def show(self, stored: Mapping[str, Any]) -> Mapping[str, str]:
        cells = zip(self.columns, stored[self.key], strict=True)
        return {column.name: self.spell(cell) for column, cell in cells}

    def cells(self, stored: Tensors) -> Arrays:
        values = zip(self.columns, as_cells(stored[self.key]).T, strict=True)
        return {column.name: cells for column, cells in values}

    def spell(self, cell: Any) -> str:
        return str(cell.decode())

    def describe(self) -> list[str]:
        return [f"{column.name} ({self.kind})" for column in self.columns]


def as_cells(stored: tf.Tensor) -> np.ndarray:
    values: np.ndarray = stored.numpy()
    return np.frompyfunc(bytes.decode, 1, 1)(values) if stored.dtype == tf.string else values


def input_name(column: str, taken: Collection[str]) -> str:
    """A name that every TensorFlow client accepts."""
    name = re.sub(r"[^A-Za-z0-9_]+", "_", column).strip("_")
    name = name if name[:1].isalpha() else f"column_{name}"
    while name in taken:
        name += "_"
    return name


def warn_of_cut(count: int, what: str, limit: str, can_grow: bool = True) -> None:
    if count:
        cause = f"{count:,} training {what} are longer than {limit}"
        advice = "; raise the hparam max_length to read more" if can_grow else ""
        _log.warning("%s, and the model reads only their start%s", cause, advice)
