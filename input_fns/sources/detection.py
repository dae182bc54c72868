"""Finds the form of a user's data from its start, so that a model can be chosen for it."""

import os

from input_fns.errors import DataError
from input_fns.sources import STDIN, archives, column_forms, open_labelled
from input_fns.sources.forms import CORPUS, TAGGED, FormFinding, names_a_label, of_images
from input_fns.sources.samples import open_sample
from input_fns.sources.source import ANY_COLUMNS, ReaderOptions
from input_fns.sources.tables import delimited, documents, formats
from input_fns.sources.tables.chunk import ReadRequest
from input_fns.sources.tables.discovery import DataFiles
from input_fns.sources.tables.source import TableSource, checked, table_in
from input_fns.sources.tagged import spacy_examples
from input_fns.sources.tagged.detection import has_tagged_lines
from input_fns.sources.tagged.source import TaggedSource


def detect(spec: str, options: ReaderOptions) -> FormFinding:
    """A fault that would stop any reader is raised. Others are left for the right one to name."""
    if spec.startswith("tfds:"):
        from input_fns.sources.tfds import detection  # TFDS is slow to import

        return detection.detect(spec, options)
    archive, inner = archives.divided(spec)
    if found := of_images((archives.unpacked(archive) or archive) + inner):
        return found
    if not spec.startswith("sample:"):
        return _of_files(spec, options)
    sample = open_sample(spec, options, "train")
    if isinstance(sample, TableSource):
        return column_forms.of_table(sample)
    return TAGGED if isinstance(sample, TaggedSource) else CORPUS


def _of_files(spec: str, options: ReaderOptions) -> FormFinding:
    if spec == STDIN:
        open_labelled(spec, options, ANY_COLUMNS, "train")  # which refuses it
    if os.path.exists(spec) and not (os.path.isfile(spec) or os.path.isdir(spec)):
        raise DataError(f"{spec}: can be read only once, so no model can be chosen; name a --model")
    format_ = (options.format or "").lower()
    if format_ in ("conll", "conllu"):
        return TAGGED
    if format_ == "text":
        return CORPUS
    found = DataFiles(spec, checked(options), ANY_COLUMNS, "train")
    requests = (found.request(file, None, True, lambda _: None) for file in found.all)
    first = next(requests)
    request = first if first.start else next((one for one in requests if one.start), first)
    if spacy_examples.are_in(request):
        return TAGGED
    if formats.detect(request) == "csv":
        if has_tagged_lines(request):
            return TAGGED
        if not (_has_columns(request) or _has_class_folders(found)):
            return CORPUS
    return column_forms.of_table(table_in(found), found.all[0].path)


def _has_columns(request: ReadRequest) -> bool:
    options = request.options
    if request.suffix in (".csv", ".tsv") or options.format or options.delimiter:
        return True
    is_said = options.column_names or options.text_column or names_a_label(options)
    return bool(is_said) or delimited.has_columns(request)


def _has_class_folders(found: DataFiles) -> bool:
    return documents.are_in(found, None, True) and len(set(documents.classes(found).values())) > 1
