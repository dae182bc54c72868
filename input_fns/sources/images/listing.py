"""Finding the image files under a folder or a glob, and saying what else was there."""

import dataclasses
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence

import tensorflow as tf

from input_fns import files
from input_fns.sources.images.file_types import DAMAGED, HEAD_BYTES, image_format, is_readable

# Names that never hold a user's picture.
_METADATA = re.compile(
    r"\._.*|\.ds_store|\.localized|\.directory|\.nomedia|\.git.*|\.picasa\.ini|icon\r|__macosx"
    r"|(?:eh)?thumbs\.db(?::encryptable)?|desktop\.ini|.*zone\.identifier"
)
# Names under which thumbnails and deleted pictures are kept.
_HIDDEN = re.compile(r"\.(?!.*\.icloud$).*|@eadir|#recycle|\$recycle\.bin|lost\+found|system vol.*")


@dataclasses.dataclass(frozen=True)
class Entry:
    path: str
    names: tuple[str, ...]  # from the top folder down, the entry's own last
    is_folder: bool = False
    is_hidden: bool = False

    def below(self, levels: int) -> "Entry":
        return dataclasses.replace(self, names=self.names[levels:])


def list_entries(spec: str, matches: Sequence[str]) -> list[Entry]:
    """Everything under the folder `spec`, or at and under the matches of the glob `spec`."""
    if list(matches) == [spec] and tf.io.gfile.isdir(spec):
        entries = list(_children(spec, (), ()))
    else:
        depth = len([name for name in spec[len(files.fixed_folder(spec)) :].split("/") if name])
        entries = [
            entry
            for path in matches
            for entry in _visit(path, tuple(map(plain, path.rstrip("/").split("/")[-depth:])), ())
        ]
    return sorted(entries, key=lambda entry: entry.names)


def pick_images(entries: Sequence[Entry]) -> tuple[list[Entry], list[str]]:
    """The files that are images or are named like them, and warnings about the rest."""
    files = [entry for entry in entries if not entry.is_folder and not entry.is_hidden]
    formats = {entry: image_format(entry.path, _head(entry.path)) for entry in files}
    readable = {os.path.splitext(e.path)[0] for e in files if is_readable(formats[e])}
    originals = {
        entry: None
        for entry, found in formats.items()
        if found not in (None, DAMAGED) and not is_readable(found)
        if os.path.splitext(entry.path)[0] in readable
    }
    warnings = [
        *left_out([entry for entry in files if not formats[entry]], "not an image"),
        *left_out([entry for entry in entries if entry.is_hidden], "hidden"),
        *left_out(list(originals), "unreadable, but a readable copy has the same name"),
    ]
    return [entry for entry in files if formats[entry] and entry not in originals], warnings


def left_out(entries: Sequence[Entry], why: str) -> list[str]:
    """One warning, or none if there are no entries."""
    if not entries:
        return []
    named = ", ".join(entry.path for entry in entries[:3])
    more = f" and {len(entries) - 3:,} more" if len(entries) > 3 else ""
    return [f"left out ({why}): {named}{more}"]


def plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip(" ") or name  # macOS decomposes accents


def _visit(path: str, names: tuple[str, ...], above: tuple[str, ...]) -> Iterator[Entry]:
    if any(_METADATA.fullmatch(name.lower()) for name in names):
        return
    is_folder = tf.io.gfile.isdir(path)
    is_hidden = any(_HIDDEN.fullmatch(name.lower()) for name in names)
    if is_folder and os.path.realpath(path) in above:  # a link back up
        return
    if is_folder and files.is_run_folder(path):
        return
    yield Entry(path, names, is_folder, is_hidden)
    if is_folder and not is_hidden:
        yield from _children(path, names, above)


def _children(folder: str, names: tuple[str, ...], above: tuple[str, ...]) -> Iterator[Entry]:
    above += (os.path.realpath(folder),)
    for name in sorted(files.list_folder(folder)):
        yield from _visit(os.path.join(folder, name), (*names, plain(name)), above)


def _head(path: str) -> bytes:
    if os.path.exists(path) and not os.path.isfile(path):  # reading a pipe would block
        return b""
    try:
        return files.read_bytes(path, HEAD_BYTES)
    except tf.errors.OpError:
        return b""  # if it is named like an image, loading it will say what is wrong
