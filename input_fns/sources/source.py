"""What every reader takes and gives. Importing this does not import TensorFlow."""

import abc
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Literal

Kind = Literal["number", "category", "text", "sequence", "image", "tensor", "tokens", "corpus"]
# Which part to read of a source that has several: IDX pairs, TFDS splits, bundled samples.
Part = Literal["train", "test"]


@dataclasses.dataclass(frozen=True, kw_only=True)
class ReaderOptions:
    """The reader flags. Whatever is left unset is detected from the file."""

    format: str | None = None
    label_column: str | None = None
    text_column: str | None = None
    pair_column: str | None = None
    id_column: str | None = None
    ignore_columns: tuple[str, ...] = ()
    column_names: tuple[str, ...] = ()
    column_types: Mapping[str, str] = dataclasses.field(default_factory=dict)
    label_map: Mapping[str, str] = dataclasses.field(default_factory=dict)
    skip_rows: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    tfds_data_dir: str | None = None


@dataclasses.dataclass(frozen=True)
class Wants:
    """The inputs that a model learns from: their kinds, and how many at most (None: all)."""

    kinds: tuple[Kind, ...]
    at_most: int | None = None
    # A user's own reader, from what follows --data to a `tf.data.Dataset`; its kind is "tensor".
    input_fn: Callable[[str], Any] | None = None
    modality: str | None = None  # None: the one that suits the inputs' kind


@dataclasses.dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    missing: int = 0
    distinct: int | None = None  # None: not counted, or too many to count
    # A sequence's (channels,); an image's (height, width, channels) as fits the training images.
    shape: tuple[int, ...] = ()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Layout:
    """What a survey of the training data found. Later files are read to match it."""

    inputs: tuple[Column, ...]  # for a pair of texts: the text, then its pair
    label_column: str
    label_counts: Mapping[str, int]  # after `label_map`
    rows: int
    id_column: str | None = None
    warnings: tuple[str, ...] = ()  # one line each
    # JSON-able facts that a reader wants back when it reads later files, such as the header.
    memo: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Layout":
        inputs = tuple(Column(**{**c, "shape": tuple(c["shape"])}) for c in stored["inputs"])
        return cls(**{**stored, "inputs": inputs, "warnings": tuple(stored["warnings"])})


@dataclasses.dataclass(frozen=True)
class Rows:
    """Consecutive examples of a source, a few megabytes at most.

    `inputs` has one entry per input of the layout, under the layout's name for it:

    number    float32 array [N], NaN where missing
    category  object array [N] of str, "" where missing
    text      object array [N] of str, "" where missing
    sequence  list of N float32 arrays [length, channels], NaN where a value is missing
    image     list of N encoded files (bytes), or uint8 array [N, height, width, channels]
    tensor    array [N, ...]
    tokens    list of N lists of str

    "corpus" is only asked for: its source has one column of the kind "text", and no labels.
    """

    inputs: Mapping[str, Any]
    labels: list[str] | None = None
    ids: list[str] | None = None  # the id column's cells, or the paths of image files
    tags: list[list[str]] | None = None  # one for each token, in place of `labels`

    def __len__(self) -> int:
        return len(next(iter(self.inputs.values())))


class Source(abc.ABC):
    """A user's data. Opening one is cheap; every fault in it is a `DataError`."""

    name: str  # short and safe in a path, as in runs/<model>-<name>

    @abc.abstractmethod
    def fingerprint(self) -> str:
        """A digest of the content: the same wherever the files are, and whatever their dates."""

    @abc.abstractmethod
    def survey(self, wants: Wants) -> Layout:
        """Goes through training data once, in bounded memory, to find its inputs and labels."""

    @abc.abstractmethod
    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        """Every example once, in order. Unless `labelled`, labels are neither needed nor given."""
