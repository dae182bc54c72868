"""Finds the form of a TFDS set from its features."""

import contextlib

from tensorflow_datasets import features

from input_fns.errors import DataError
from input_fns.sources import column_forms, tfds
from input_fns.sources.forms import CORPUS, SMALL_SIDE, TAGGED, Form, FormFinding, names_a_label
from input_fns.sources.source import ColumnSpec, ReaderOptions
from input_fns.sources.tfds.columns import as_table
from input_fns.sources.tfds.split import Split, is_text

_EVERY_COLUMN = ColumnSpec(("number", "category", "text", "sequence"))


def detect(spec: str, options: ReaderOptions) -> FormFinding:
    split = _split(spec, options)
    for name, feature in split.features.items():
        if isinstance(feature, features.Image) and name not in options.ignore_columns:
            is_small = all(side and side <= SMALL_SIDE for side in feature.shape[:2])
            return FormFinding(Form.SMALL_IMAGES if is_small else Form.PHOTOS, "images")
    lists = [one.feature for one in split.features.values() if isinstance(one, features.Sequence)]
    if any(map(is_text, lists)) and any(isinstance(one, features.ClassLabel) for one in lists):
        return TAGGED
    if all(map(is_text, split.features.values())) and not _has_label(split, options):
        return CORPUS
    return column_forms.of_table(as_table(split, options, _EVERY_COLUMN))


def _has_label(split: Split, options: ReaderOptions) -> bool:
    """Some sets of plain text give their one feature as both the input and the label."""
    with contextlib.suppress(DataError):
        if split.label(None) not in split.supervised(0):
            return True
    return names_a_label(options)


def _split(spec: str, options: ReaderOptions) -> Split:
    match = tfds.SPEC.fullmatch(spec.removeprefix("tfds:").strip())
    if not match:
        tfds.open_tfds(spec, options, "train", _EVERY_COLUMN)  # which says how to write it
    assert match
    builder = tfds.prepared_builder(match["name"], options.tfds_data_dir)
    return Split(builder, match["name"], match["split"], "train")
