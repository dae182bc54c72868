"""Chooses the reader for a path: image files, a table that lists them, or IDX files."""

import os
import re
import sys

import tensorflow as tf

from input_fns import files
from input_fns.errors import DataError
from input_fns.sources import STDIN
from input_fns.sources.forms import PICTURE_NAME
from input_fns.sources.images import classes, idx, listing
from input_fns.sources.images.file_types import HEAD_BYTES, image_format
from input_fns.sources.images.folder import ImageFolder
from input_fns.sources.images.image_files import ImageFiles
from input_fns.sources.images.image_list import ImageList
from input_fns.sources.images.layout import short_name
from input_fns.sources.images.listing import Entry
from input_fns.sources.images.loader import TOO_LARGE
from input_fns.sources.images.picture import MAX_FILE_BYTES
from input_fns.sources.images.table import ImageTable, has_table_name
from input_fns.sources.source import EDITION, Part, ReaderOptions, Source


def open_images(spec: str, options: ReaderOptions, part: Part, edition: int = EDITION) -> Source:
    """`spec` is a file, a folder, a glob, or "-" for stdin."""
    if spec == STDIN:
        return _open_stdin(options)
    spec = os.path.expanduser(spec)
    matches = files.resolve(spec)
    is_folder = matches == [spec] and tf.io.gfile.isdir(spec)
    is_file = matches == [spec] and not is_folder
    is_table = has_table_name(spec) or (is_file and spec.lower().endswith(".txt"))
    if is_table and (is_file or (edition == 1 and not is_folder)):
        table = ImageList(spec, options, part, edition)
        return ImageTable(table.table.name, spec, [table], options, part, edition)
    if is_file:
        return _open_file(spec, options)
    top = spec if is_folder else files.fixed_folder(spec)
    return _open_folder(spec, top, listing.list_entries(spec, matches), options, part, edition)


def _open_folder(
    spec: str, top: str, entries: list[Entry], options: ReaderOptions, part: Part, edition: int
) -> Source:
    name, visible = short_name(top), [entry for entry in entries if not entry.is_hidden]
    if idx_files := [e.path for e in visible if not e.is_folder and idx.has_idx_name(e.path)]:
        return idx.IdxSource(name, idx.choose_images(idx_files, part, spec), options)
    tables = dict.fromkeys(_tables(visible) if edition > 1 else ())
    images, warnings = listing.pick_images([entry for entry in entries if entry not in tables])
    if not images and not tables:
        found = f" ({'; '.join(warnings)})" if warnings else ""
        raise DataError(f"{spec}: holds no images{found}; name a folder of pictures or IDX files")
    folders = [entry for entry in visible if entry.is_folder]
    arranged = classes.arrange(images, folders, part, edition)
    arranged.warnings += warnings
    source = ImageFiles(name, spec, arranged, options)
    return ImageFolder(source, top, list(tables), part) if tables else source


def _tables(entries: list[Entry]) -> list[Entry]:
    """Without the notes on single images, such as 1.json for 1.png, and Excel's lock files."""
    stems = {
        entry: os.path.splitext(entry.names[-1])[0] for entry in entries if not entry.is_folder
    }
    of_images = {stem for entry, stem in stems.items() if PICTURE_NAME.search(entry.path)}
    tables = [one for one in stems if has_table_name(one.path) and not stems[one].startswith("~$")]
    notes = {one for one in tables if stems[one] in of_images or PICTURE_NAME.search(stems[one])}
    # A stray test.jpg does not make a note of test.csv.
    return [one for one in tables if one not in notes or len(notes) < 3]


def _open_file(path: str, options: ReaderOptions) -> Source:
    name = short_name(os.path.dirname(path))
    if idx.has_idx_name(path) or idx.is_idx(path):
        return idx.IdxSource(name, path, options)
    if path.lower().endswith((".7z", ".rar")):
        raise DataError(f"{path}: is an archive; unpack it, and name the folder")
    with files.open_raw(path) as file:
        head = file.read(HEAD_BYTES)
    if not image_format(path, head):
        raise DataError(f"{path}: is not an image or an IDX file; name one, or a folder of them")
    return ImageFiles(name, path, _unlabelled([path]), options)


def _open_stdin(options: ReaderOptions) -> Source:
    data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise DataError(f"stdin: {TOO_LARGE}; send less")
    if image_format(STDIN, data[:HEAD_BYTES]):
        piped = ImageFiles("stdin", "stdin", _unlabelled([STDIN]), options)
        piped.loader.keep(STDIN, data)
        return piped
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        text = ""
    paths = [line for line in re.split(r"\r\n?|\n", text) if line.strip()]
    if not paths or "\0" in text:
        raise DataError("stdin: holds neither an image nor paths; send one image, or a path a line")
    return ImageFiles("stdin", "stdin", _unlabelled(list(map(_as_meant, paths))), options)


def _as_meant(line: str) -> str:
    """A path without the spaces or quotes that come with copying it."""
    return line if tf.io.gfile.exists(line) else os.path.expanduser(line.strip().strip("\"'"))


def _unlabelled(paths: list[str]) -> classes.Arrangement:
    return classes.Arrangement([Entry(path, (path,)) for path in paths])
