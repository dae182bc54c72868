"""What every reader takes and gives. Importing this does not import TensorFlow."""

import abc
import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from input_fns.sources.spaces import Spaces

# Which part to read of a source that has several, such as a folder of splits.
Part = Literal["train", "validation", "test"]
# For advice: it names the models that take such inputs. `another_model` shows its arguments.
ModelsFor = Callable[..., str]
# For each `task`, the kind of its label column.
TASKS = {"classification": "classes", "regression": "regression", "multilabel": "multilabel"}
# Of the rules for reading. A run keeps the edition that it began with, so that a correction to the
# rules changes neither its examples nor what its inputs mean. docs/development.md lists them.
EDITION = 2
# What else a column may say of each labelled row. Each is the name of the option that chooses it.
ROLES = WEIGHT, GROUP, TIME, SPLIT = "weight_column", "group_column", "time_column", "split_column"
TEXT_OPTIONS = ("text_column", "pair_column", "context_column", "reference_column")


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
    task: str | None = None
    label_separator: str | None = None
    label_columns: tuple[str, ...] = ()
    sheet: str | None = None
    weight_column: str | None = None
    group_column: str | None = None
    time_column: str | None = None
    target_column: str | None = None
    context_column: str | None = None
    reference_column: str | None = None
    split_column: str | None = None
    edges: str | None = None

    @property
    def roles(self) -> dict[str, str]:
        """The column named for each of `ROLES` that has one."""
        return {role: name for role in ROLES if (name := getattr(self, role))}

    @property
    def named_texts(self) -> tuple[str, ...]:
        return tuple(filter(None, map(vars(self).get, TEXT_OPTIONS)))

    @property
    def named_labels(self) -> tuple[str, ...]:
        return tuple(self.label_columns or filter(None, [self.label_column or self.target_column]))


def another_model(kind: str, columns: int = 1, labelled: bool = True) -> str:
    return "another model"


@dataclasses.dataclass(frozen=True)
class ColumnSpec:
    """The columns that a source is asked for."""

    kinds: tuple[str, ...]  # of the inputs; `Rows` lists them
    at_most: int | None = None  # None: every column of those kinds
    label_kind: str | None = "classes"  # None asks for a corpus: running text with no label
    # A user's own reader, from what follows --data to a `tf.data.Dataset`; its kind is "tensor".
    input_fn: Callable[[str], Any] | None = None
    models_for: ModelsFor = another_model
    infers_task: bool = True  # if not, a label holds classes unless the options say otherwise
    # For texts that each have a part to play: the option that names one, and its usual name.
    text_roles: tuple[tuple[str, str], ...] = ()
    edition: int = EDITION  # decides which files are read; `Layout.edition` decides the rest


ANY_COLUMNS = ColumnSpec(())


@dataclasses.dataclass(frozen=True)
class Shading:
    """How an image's values become opaque pixels of 8 bits."""

    # Black and white in images of more than 8 bits. Without it, 16 bits keep their high byte.
    value_range: tuple[float, ...] = ()
    background: int = 255  # the grey level behind transparent pixels


@dataclasses.dataclass(frozen=True)
class Column:
    name: str
    kind: str
    missing: int = 0
    distinct: int | None = None  # None: not counted, or too many to count
    # A sequence's (channels,); an image's (height, width, channels) as fits the training images.
    shape: tuple[int, ...] = ()
    shading: Shading = Shading()  # of an image
    dtype: str | None = None  # of a tensor
    has_words: bool = False  # whether training had words among its numbers, read as missing
    # Whether a text keeps its white space, or the category 250.0 is another than 250.
    is_verbatim: bool = False
    holds_lists: bool = False  # whether a text or a category is made of a list of tokens
    categories: tuple[str, ...] = ()  # all of them, if they are few; ("0", "1") for such numbers
    code_width: int | None = None  # of many categories that are all digits, with leading zeros
    usual_values: tuple[str, ...] | None = None  # of a tagged file's column, if they are few


@dataclasses.dataclass(frozen=True)
class LabelColumn:
    """A column to predict."""

    name: str
    kind: str = "classes"  # the name of its target
    counts: Mapping[str, int] = dataclasses.field(default_factory=dict)  # of each class or label
    missing_labels: tuple[str, ...] = ()  # the cells that mean no label
    missing: int = 0  # of the rows that are kept
    separator: str | None = None  # between the labels in a text
    is_multi_hot: bool = False  # whether a list has a 0 or a 1 for each label
    is_verbatim: bool = False  # whether 250.0 is another label than 250


@dataclasses.dataclass(frozen=True, kw_only=True)
class FileStyle:
    """How the training file was written. A later file is taken to be alike where it is unclear."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    skip_rows: int | None = None
    header: tuple[str, ...] = ()  # every column, in order
    column_names: tuple[str, ...] = ()  # the same, if the file did not name them itself
    text_column: str | None = None  # that a corpus was taken from
    sheet: str | None = None  # of a workbook
    has_documents: bool = False  # whether each text was a file


@dataclasses.dataclass(frozen=True)
class SplitColumn:
    """A column of dates or of lists, which gives several inputs."""

    kind: str  # "date" or "list"
    inputs: tuple[str, ...]
    order: str | None = None  # of a date's day and month


@dataclasses.dataclass(frozen=True, kw_only=True)
class Tagging:
    """How the training data spells its tags."""

    scheme: str
    separator: str  # between a prefix and a type
    types: tuple[str, ...]
    types_of_long_spans: tuple[str, ...]
    is_lower: bool = False  # as b-PER is
    is_suffix: bool = False  # as PER-B is
    outside: str = "O"
    has_offsets: bool = False  # if so, a raw text is cut at punctuation as well as at spaces


@dataclasses.dataclass(frozen=True, kw_only=True)
class Layout:
    """What a survey of the training data found. Later files are read to match it."""

    inputs: tuple[Column, ...] = ()  # for a pair of texts: the text, then its pair
    label_column: str = ""
    # Of classes or tags, after `label_map`.
    label_counts: Mapping[str, int] = dataclasses.field(default_factory=dict)
    rows: int = 0
    id_column: str | None = None
    weight_column: str | None = None
    warnings: tuple[str, ...] = ()  # one line each
    style: FileStyle = FileStyle()
    split_columns: Mapping[str, SplitColumn] = dataclasses.field(default_factory=dict)
    missing_labels: tuple[str, ...] = ()  # such as NA among numbers
    has_verbatim_labels: bool = False
    namesakes: tuple[str, ...] = ()  # columns left out, whose names are a used one's but for case
    tagging: Tagging | None = None
    label_tensors: tuple[Column, ...] = ()  # of a user's own dataset
    # Unless the label is one column of classes or tags, which the fields above describe.
    targets: tuple[LabelColumn, ...] = ()
    task_notes: tuple[str, ...] = ()  # for each label column: its task, and why
    spaces: Spaces | None = None  # of an environment
    edition: int = EDITION

    def label_columns(self) -> tuple[LabelColumn, ...]:
        plain = LabelColumn(self.label_column, "classes", self.label_counts, self.missing_labels)
        return self.targets or (dataclasses.replace(plain, is_verbatim=self.has_verbatim_labels),)

    def with_labels(self, columns: Sequence[LabelColumn]) -> "Layout":
        first = columns[0]
        is_plain = len(columns) == 1 and first.kind == "classes"
        return dataclasses.replace(
            self,
            label_column=first.name,
            label_counts=first.counts if is_plain else {},
            missing_labels=first.missing_labels if is_plain else (),
            has_verbatim_labels=first.is_verbatim and is_plain,
            targets=() if is_plain else tuple(columns),
        )

    @property
    def is_table(self) -> bool:
        """Whether its inputs go by their names alone, unlike a text, a pair or a sequence."""
        return len(self.inputs) > 2 or any(c.kind not in ("text", "sequence") for c in self.inputs)

    def kinds(self) -> dict[str, str]:
        """Of the inputs and the label columns, by name."""
        labels = {one.name: one.kind for one in self.label_columns()}
        return {one.name: one.kind for one in self.inputs} | labels

    def column_names(self) -> list[str]:
        """Every name that has a meaning in a later file."""
        labels = [column.name for column in self.label_columns()]
        inputs = [column.name for column in self.inputs]
        names = [*inputs, *self.split_columns, *labels, self.id_column, *self.namesakes]
        return list(dict.fromkeys(name for name in names if name is not None))

    def origins(self) -> dict[str, str]:
        """For each input, the file's column that it comes from."""
        split = {part: name for name, one in self.split_columns.items() for part in one.inputs}
        return {column.name: split.get(column.name, column.name) for column in self.inputs}


@dataclasses.dataclass(frozen=True)
class Rows:
    """Consecutive examples of a source, a few megabytes at most.

    `inputs` has one entry per input of the layout, under the layout's name for it:

    number    float32 array [N], NaN where missing
    category  object array [N] of str, "" where missing
    text      object array [N] of str, "" where missing; a bag and a node are alike
    sequence  list of N float32 arrays [length, channels], NaN where a value is missing
    image     list of N encoded files (bytes), or uint8 array [N, height, width, channels]
    tensor    array [N, ...]; an observation is alike
    tokens    list of N lists of str

    A kind that a user's feature adds comes as a category does.

    A row's label is a class (str), a number (float), a tuple of labels, a list of tags, a tree or
    a text. With several label columns it is a tuple of those, with None for a missing one.

    Labelled rows of a table have an array [N] for each of the `ROLES` in use: float32 weights,
    groups as str, and times as float64 in their order, with NaN for a missing one. That of the
    split says whether a row is for validation.
    """

    inputs: Mapping[str, Any]
    labels: list[Any] | None = None
    ids: list[str] | None = None  # the id column's cells, or the paths of image files
    roles: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    graph: "Rows | None" = None  # if these are some of a graph's nodes: all of them

    @classmethod
    def joined(cls, blocks: Sequence["Rows"]) -> "Rows":
        """Of a table, without labels."""
        inputs = {
            name: np.concatenate([b.inputs[name] for b in blocks]) for name in blocks[0].inputs
        }
        return cls(inputs, ids=[one for block in blocks for one in block.ids or ()] or None)

    def part(self, rows: slice) -> "Rows":
        inputs, roles = ({k: v[rows] for k, v in one.items()} for one in (self.inputs, self.roles))
        labels, ids = self.labels and self.labels[rows], self.ids and self.ids[rows]
        return Rows(inputs, labels, ids, roles, self.graph)

    def take(self, indices: Any) -> "Rows":
        def taken(values: Any) -> Any:
            if isinstance(values, list):
                return [values[index] for index in indices]
            return None if values is None else values[indices]

        inputs, roles = ({k: taken(v) for k, v in one.items()} for one in (self.inputs, self.roles))
        return Rows(inputs, taken(self.labels), taken(self.ids), roles, self.graph)

    def parts(self, size: int) -> Iterator["Rows"]:
        return (self.part(slice(start, start + size)) for start in range(0, len(self), size))

    def __len__(self) -> int:
        return len(next(iter(self.inputs.values())))


class Source(abc.ABC):
    """A user's data. Opening one is cheap; every fault in it is a `DataError`."""

    name: str  # short and safe in a path, as in runs/<model>-<name>
    description = ""  # of a bundled sample, in one line: what it is, and whose

    @abc.abstractmethod
    def fingerprint(self) -> str:
        """A digest of the content: the same wherever the files are, and whatever their dates."""

    @abc.abstractmethod
    def survey(self, wanted: ColumnSpec) -> Layout:
        """Goes through training data once, in bounded memory, to find its inputs and labels."""

    @abc.abstractmethod
    def read(self, layout: Layout, *, labelled: bool) -> Iterator[Rows]:
        """Every example once, in order. Unless `labelled`, labels are neither needed nor given."""
