"""Where a user's columns come from: files, TFDS, samples, environments and data in memory.

Each reader's libraries take a while to import, and a run needs only one, so they load on use.
"""

import dataclasses

from input_fns.changes import FileWatch
from input_fns.errors import DataError
from input_fns.sources.names import shown
from input_fns.sources.source import ColumnSpec, Layout, Part, ReaderOptions, Source
from input_fns.sources.spaces import ENVIRONMENT, OBSERVATION

STDIN = "-"
_DATE_TYPES = ("date", "date_dmy", "date_mdy", "date_ymd")
_COLUMN_TYPES = ("number", "category", "text", "tokens", "sequence", *_DATE_TYPES)
_NOT_TO_DECLARE = ("classes", "tags", "tree", "bag", "node")


@dataclasses.dataclass(frozen=True)
class LabelledData:
    """A source to train or evaluate on, with what decides how it is read."""

    spec: str
    source: Source
    options: ReaderOptions
    fingerprint: str
    watch: FileWatch = dataclasses.field(default_factory=FileWatch)  # of the fingerprint's files
    _surveys: dict[ColumnSpec, Layout] = dataclasses.field(default_factory=dict, init=False)

    def survey(self, wanted: ColumnSpec) -> Layout:
        """It reads the data only once, however many folds or trials ask."""
        if wanted not in self._surveys:
            with self.watch.unchanged():
                self._surveys[wanted] = self.source.survey(wanted)
        return self._surveys[wanted]


def open_labelled(
    spec: str, options: ReaderOptions, wanted: ColumnSpec, part: Part
) -> LabelledData:
    """Such data is read more than once."""
    if spec == STDIN:
        raise DataError("only zoo.predict reads stdin: save the data to a file, and name that")
    watch = FileWatch()
    with watch.unchanged():
        source = open_source(spec, options, wanted, part)
        return LabelledData(spec, source, options, source.fingerprint(), watch)


def open_source(spec: str, options: ReaderOptions, wanted: ColumnSpec, part: Part) -> Source:
    """`spec` is a file, a folder, a glob, `-`, `tfds:NAME[:SPLIT]`, `sample:NAME` or `gym:NAME`."""
    check_options(options, wanted)
    if wanted.input_fn is not None:
        from input_fns.sources.own_dataset import OwnDataset

        return OwnDataset(spec, wanted.input_fn)
    if OBSERVATION in wanted.kinds:
        return _open_observations(spec, options, wanted, part)
    if spec.startswith(ENVIRONMENT):
        raise DataError(f"{spec}: is an environment, in which only agents learn; leave out --model")
    if "image" in wanted.kinds:
        source = _open_images(spec, options, wanted, part)
    else:
        check_column_types(options, wanted)
        source = _open(spec, options, wanted, part)
    if options.split_column or "node" in wanted.kinds:
        from input_fns.sources import graph

        return graph.as_wanted(source, options, wanted, part)
    return source


def _open_observations(spec: str, options: ReaderOptions, wanted: ColumnSpec, part: Part) -> Source:
    if part == "train" or spec.startswith(ENVIRONMENT):
        from input_fns.sources.environment import Environment

        return Environment(spec)
    from input_fns.sources.observations import ObservationTable
    from input_fns.sources.tables.source import open_table

    return ObservationTable(open_table(spec, options, wanted, part))


def _open_images(spec: str, options: ReaderOptions, wanted: ColumnSpec, part: Part) -> Source:
    from input_fns.sources.images import archive, folder, named_labels, table, unlabelled

    def open_files(spec: str) -> Source:
        source = _open(spec, options, wanted, part)
        if wanted.label_kind is None:
            return unlabelled.Unlabelled(source)
        if isinstance(source, table.ImageTable | folder.ImageFolder):
            check_column_types(options, wanted)
            return source
        return named_labels.NamedLabels(spec, source, options)

    is_path = spec != STDIN and not spec.startswith(("tfds:", "sample:"))
    return archive.opened(spec, open_files) if is_path else open_files(spec)


def _open(spec: str, options: ReaderOptions, wanted: ColumnSpec, part: Part) -> Source:
    train_or_test: Part = "train" if part == "train" else "test"
    if spec.startswith("tfds:"):
        from input_fns.sources.tfds import open_tfds

        return open_tfds(spec, options, train_or_test, wanted)
    if spec.startswith("sample:"):
        from input_fns.sources.samples import open_sample

        return open_sample(spec, options, train_or_test)
    if "image" in wanted.kinds:
        from input_fns.sources.images.source import open_images

        return open_images(spec, options, part, wanted.edition)
    if "tokens" in wanted.kinds:
        from input_fns.sources.tagged.source import open_tagged

        return open_tagged(spec, options, wanted, part)
    if wanted.label_kind is None:
        from input_fns.sources.corpus import open_corpus

        return open_corpus(spec, options, wanted, part)
    from input_fns.sources.tables.source import open_table

    return open_table(spec, options, wanted, part)


def check_options(options: ReaderOptions, wanted: ColumnSpec) -> None:
    """Refuses those that only other models have a use for."""
    if wanted.label_kind in (None, "tags", "tree", "tensor", "text", "action"):
        for name in filter(vars(options).get, ("task", "label_separator", "label_columns")):
            raise DataError(
                f"--{name} is for models that give one answer for each example, which this one "
                "does not; leave it out"
            )
    if options.target_column and wanted.label_kind != "text":
        raise DataError(
            "--target_column names a text to write, which this model cannot; leave out --model, "
            "or name a column to predict with --label_column"
        )
    if options.edges and "node" not in wanted.kinds:
        raise DataError("--edges is for a graph, which this model cannot read; leave out --model")
    if options.split_column and wanted.input_fn:
        raise DataError("--split_column is for tables, not for an input_fn of yours; leave it out")
    for name in filter(vars(options).get, ("context_column", "reference_column")):
        if name not in dict(wanted.text_roles):
            raise DataError(
                f"--{name} is for scoring a dialogue's response, which this model cannot; leave "
                "out that flag or --model"
            )


def check_column_types(options: ReaderOptions, wanted: ColumnSpec) -> None:
    asked = (*wanted.kinds, wanted.label_kind)
    added = [kind for kind in asked if kind and kind not in _NOT_TO_DECLARE]
    known = dict.fromkeys([*_COLUMN_TYPES, "regression", "multilabel", *added])
    for name, kind in options.column_types.items():
        if kind not in known:
            raise DataError(
                f"--column_types gives {shown(name)} the type {shown(kind)}, but the types are "
                f"{', '.join(known)}"
            )
