"""Images: IDX files, folders with one subfolder per class, and pictures without labels."""

import os
import re
import sys

import tensorflow as tf

from input_fns import files
from input_fns.errors import DataError
from input_fns.sources.images import classes, idx, listing, sniff
from input_fns.sources.images.folder import MAX_FILE_BYTES, STDIN, ImageFiles
from input_fns.sources.source import Part, ReaderOptions, Source

_ARCHIVE = re.compile(r"\.(?:zip|tar|tgz|tar\.\w+|7z|rar)$", re.IGNORECASE)


def open_images(spec: str, options: ReaderOptions, part: Part) -> Source:
    """`spec` is a file, a folder, a glob, or "-" for stdin."""
    if spec == STDIN:
        return _open_stdin(options)
    spec = os.path.expanduser(spec)
    matches = files.resolve(spec)
    if matches == [spec] and not tf.io.gfile.isdir(spec):
        return _open_file(spec, options)
    name = _name(spec if matches == [spec] else listing.fixed_folder(spec))
    entries = listing.list_entries(spec, matches)
    visible = [entry for entry in entries if not entry.is_hidden]
    if idx_files := [e.path for e in visible if not e.is_folder and idx.has_idx_name(e.path)]:
        return idx.IdxSource(name, idx.choose_images(idx_files, part, spec), options)
    images, warnings = listing.pick_images(entries)
    if not images:
        found = f" ({'; '.join(warnings)})" if warnings else ""
        raise DataError(f"{spec}: holds no images{found}; name a folder of pictures or IDX files")
    arranged = classes.arrange(images, [entry for entry in visible if entry.is_folder], part)
    arranged.warnings.extend(warnings)
    return ImageFiles(name, spec, arranged, options)


def _open_file(path: str, options: ReaderOptions) -> Source:
    name = _name(os.path.dirname(path))
    if idx.has_idx_name(path) or idx.is_idx(path):
        return idx.IdxSource(name, path, options)
    if _ARCHIVE.search(path):
        raise DataError(f"{path}: is an archive; unpack it, and name the folder")
    with files.open_raw(path) as file:
        if not sniff.image_format(path, file.read(sniff.HEAD_BYTES)):
            raise DataError(
                f"{path}: is not an image or an IDX file; name one, or a folder of them"
            )
    return ImageFiles(name, path, _unlabelled([path]), options)


def _open_stdin(options: ReaderOptions) -> Source:
    data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise DataError(f"stdin: is over the limit of {MAX_FILE_BYTES >> 20} MiB; send less")
    if sniff.image_format(STDIN, data[: sniff.HEAD_BYTES]):
        return ImageFiles("stdin", "stdin", _unlabelled([STDIN]), options, data)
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
    return classes.Arrangement([listing.Entry(path, (path,)) for path in paths], [], [])


def _name(folder: str) -> str:
    return (
        re.sub(r"[^\w.]+", "-", os.path.basename(os.path.abspath(folder))).strip("-.") or "images"
    )
