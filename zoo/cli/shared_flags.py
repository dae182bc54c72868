"""The flags that several commands have: which run and weights to take, and how to read data."""

import csv
import os

from absl import flags

from input_fns.sources import label_map
from input_fns.sources.source import ReaderOptions
from zoo.base.errors import ZooError

_TEXTS = {
    "format": "csv, tsv, jsonl, parquet, tfrecord, ts, fasttext, documents, conll, conllu or "
    "text. Default: detected.",
    "sheet": "The sheet of a workbook, by its name or its number from 1.",
    "label_column": "The column to predict. Default: the one named label, target or class.",
    "task": "classification, regression or multilabel. Default: inferred from the label column.",
    "label_separator": "What joins the labels in one cell, for --task=multilabel.",
    "text_column": "The column that holds the text, the tokens or the sequence.",
    "pair_column": "The column that holds the second text of a pair.",
    "target_column": "The column that holds a text to write from the others.",
    "context_column": "The column that holds a dialogue, up to the response in --text_column.",
    "reference_column": "The column that holds a good response to that dialogue.",
    "id_column": "A column that is no input, and is copied to each prediction as its id.",
    "weight_column": "A column of each row's weight, in the loss and in the metrics.",
    "group_column": "A column such as a customer's id. Whole groups are held out.",
    "time_column": "A column of dates or numbers. The latest rows are held out.",
    "split_column": "A column whose values train, val and test say what each row is for.",
    "edges": "The edges of a graph: a table of source and target, which are the nodes' ids.",
    "delimiter": "The character between cells. Default: detected.",
    "decimal": "The decimal mark, . or , Default: detected.",
    "encoding": "The text encoding, such as cp1252. Default: detected.",
    "tfds_data_dir": "Where TFDS keeps its data sets.",
}
_LISTS = {
    "label_columns": "Several columns to predict with one network: a,b,...",
    "ignore_columns": "Columns to leave out: a,b,...",
    "column_names": "Names for the columns of a file with no header: a,b,...",
    "column_types": "Overrides inferred kinds: column=number,column=category,...",
    "label_map": "Renames labels: old=new,...",
}


def define_run(values: flags.FlagValues, what: str = "The run folder.") -> None:
    flags.DEFINE_string("model_dir", None, what, values)
    flags.DEFINE_enum("checkpoint", "best", ["best", "latest"], "Which checkpoint.", values)
    flags.DEFINE_enum("weights", "averaged", ["averaged", "raw"], "Which of its weights.", values)


def define_reader(values: flags.FlagValues, format_flag: str = "format") -> None:
    for name, text in {**_TEXTS, **_LISTS}.items():
        flags.DEFINE_string(format_flag if name == "format" else name, None, text, values)
    flags.DEFINE_integer("skip_rows", None, "Lines to skip above the header.", 0, None, values)


def reader_options(values: flags.FlagValues, format_flag: str = "format") -> ReaderOptions:
    texts = {name: values[name].value or None for name in _TEXTS}
    texts["format"] = values[format_flag].value or None
    if texts["tfds_data_dir"] and "://" not in texts["tfds_data_dir"]:
        # The run remembers it, and may be used from another folder.
        texts["tfds_data_dir"] = os.path.abspath(os.path.expanduser(texts["tfds_data_dir"]))
    return ReaderOptions(
        **texts,
        skip_rows=values.skip_rows,
        label_columns=_items(values.label_columns),
        ignore_columns=_items(values.ignore_columns),
        column_names=_items(values.column_names),
        column_types=dict(_column_type(item) for item in _items(values.column_types)),
        label_map=label_map.parse(values.label_map or ""),
    )


def _items(text: str | None) -> tuple[str, ...]:
    """Splits as CSV does, so that a name with a comma can be quoted."""
    rows = csv.reader((text or "").splitlines(), skipinitialspace=True)
    return tuple(item.strip() for row in rows for item in row if item.strip())


def _column_type(item: str) -> tuple[str, str]:
    column, _, kind = item.rpartition("=" if "=" in item else ":")
    if not column:
        raise ZooError(f"--column_types: {item!r} is not of the form column=kind")
    return column.strip(), kind.strip()
