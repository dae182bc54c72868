"""Texts that have a file each, in a folder for each class."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from input_fns.errors import DataError
from input_fns.sources.names import counted, listed
from input_fns.sources.source import FileStyle, Layout
from input_fns.sources.stream import Warn, batched
from input_fns.sources.tables import decoding, delimited, formats, limits
from input_fns.sources.tables.chunk import Chunk, ReadRequest
from input_fns.sources.tables.discovery import DataFiles
from input_fns.sources.tables.walk import File

FORMAT = "documents"
# Mail and news are often saved under a number or a hash.
_NAME = re.compile(r"(?i)([^.]*|.*\.(txt|text|md|rst|eml|[0-9a-f]*\d[0-9a-f]*))(\.gz)?")
_NO_CLASS = re.compile(r"(?i)unsup(ervised)?|unlabell?ed")
_SAMPLED = 5


def are_in(found: DataFiles, trained: Layout | None, labelled: bool) -> bool:
    """Whether each file is one text, and not a table or a text a line."""
    options, style = found.options, trained.style if trained else FileStyle()
    if options.format or not (found.all[1:] or (style.has_documents and found.all[0].steps)):
        return options.format == FORMAT
    is_table = options.delimiter or options.column_names or style.column_names
    texts = _texts(found)
    if is_table or not (labelled or style.has_documents) or 2 * len(texts) <= len(found.all):
        return False
    sample = texts[len(texts) // (2 * _SAMPLED) :: max(1, len(texts) // _SAMPLED)]
    requests = [found.request(file, None, True, lambda _: None) for file in sample]
    return 2 * sum(map(_is_prose, requests)) > len(sample)


def _texts(found: DataFiles) -> list[File]:
    is_said = found.options.format == FORMAT
    return [file for file in found.all if is_said or _NAME.fullmatch(os.path.basename(file.name))]


def _is_prose(request: ReadRequest) -> bool:
    try:
        return formats.detect(request) == "csv" and not delimited.has_columns(request)
    except DataError:
        return False


def classes(found: DataFiles) -> dict[str, str]:
    """By each text's name. The classes are the first folders in which the paths differ."""
    texts, depth = _texts(found), 0
    while len(folders := {file.steps[depth] for file in texts if file.steps[depth + 1 :]}) == 1:
        texts, depth = [file for file in texts if file.steps[depth + 1 :]], depth + 1
    if not folders:
        return {file.name: _plain(os.path.basename(os.path.dirname(file.name))) for file in texts}
    inside = (file for file in texts if file.steps[depth + 1 :])
    return {
        f.name: _plain(f.steps[depth]) for f in inside if not _NO_CLASS.fullmatch(f.steps[depth])
    }


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name)  # macOS decomposes accents


def read(found: DataFiles, trained: Layout | None, labelled: bool, warn: Warn) -> Iterator[Chunk]:
    labels = classes(found) if labelled else {file.name: "" for file in _texts(found)}
    if trained is None and len(set(labels.values())) < 2:
        raise DataError(
            f"{found.where}: its texts have only one class; put those of each class in a folder "
            "of its name, and name the folder that holds those"
        )
    if others := [file.name for file in found.all if file.name not in labels]:
        what = "no text in the folder of a class" if labelled else "not texts"
        warn(f"{found.where}: left out {listed(others, 3)}, as {what}")
    remarks: list[str] = []
    requests = found.requests(trained, labelled, warn)
    texts = ((one.name, _text(one, remarks)) for one in requests if one.name in labels)
    for batch in batched(texts, limits.SPARSE_ROWS, lambda one: len(one[1]), limits.BLOCK_BYTES):
        yield _chunk(found, batch, labels)
    if remarks:
        warn(remarks[0] + (f" (likewise {counted(len(remarks) - 1, 'file')})" * bool(remarks[1:])))


def _text(request: ReadRequest, remarks: list[str]) -> str:
    text = ""
    for piece in decoding.pieces(request.with_warn(remarks.append)):
        text += piece
        if len(text) > limits.LINE_BYTES:
            raise DataError(f"{request.name}: is longer than a text's limit of {limits.LINE_SIZE}")
    if formats.is_binary(text[: limits.START_BYTES]):
        raise DataError(f"{request.name}: is not a text; move it out of the folder")
    return text


def _chunk(found: DataFiles, batch: Sequence[tuple[str, str]], labels: dict[str, str]) -> Chunk:
    names, texts = zip(*batch, strict=True)
    columns = {
        found.options.text_column or "text": pa.array(texts, pa.string()),
        found.options.label_column or "label": pa.array([labels[name] for name in names]),
    }
    files, style = np.array(names, object), FileStyle(has_documents=True)
    return Chunk(found.where, columns, np.arange(len(batch)), "file", style=style, files=files)
