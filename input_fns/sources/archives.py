"""Zip and tar archives, which are unpacked into the cache and then read as folders."""

import collections
import dataclasses
import functools
import os
import posixpath
import re
import shutil
import stat
import tarfile
import types
import zipfile
from collections.abc import Callable, Iterator
from typing import IO, Any

import tensorflow as tf

from input_fns import compression, files
from input_fns.errors import DataError
from input_fns.sources.forms import ARCHIVE_NAME
from input_fns.sources.names import shown
from input_fns.store.conversion import converted

MOST_MEMBERS = 2_000_000
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_TAR = re.compile(rb".{257}ustar[\x00 ][0 ]", re.DOTALL)
_OFFICE_PARTS = {"[Content_Types].xml", "META-INF/manifest.xml"}  # of a workbook or a document
_UTF8_NAMES = 0x800  # a zip member's flag
_FAULTS = (zipfile.BadZipFile, tarfile.TarError, RuntimeError, ValueError, *compression.FAULTS)


@dataclasses.dataclass(frozen=True)
class _Member:
    name: str
    size: int
    open: Callable[[], IO[bytes] | None]
    link: str | None = None  # the member that it stands for


def unpacked(path: str, name: str | None = None) -> str | None:
    """The folder that holds an archive's files. None for any other file, and for a folder."""
    name = name or path
    if not _is_file(path):
        return None
    try:
        if (members := _lister(path)) is None:
            return None

        def build(directory: str) -> None:
            size = files.size(path)
            if members is _zip_members:  # which has a list, so that a fault is found at once
                collections.deque(_checked(name, members(path), size), maxlen=0)
            _unpack(name, members(path), os.path.join(directory, "files"), size)

        return os.path.join(converted(path, name, "archive", build)[0], "files")
    except DataError:
        raise
    except _FAULTS as error:
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())[:200]
        raise DataError(f"{name}: cannot be unpacked ({cause}); unpack it yourself") from error


def divided(spec: str) -> tuple[str, str]:
    """`photos.zip/val` is the file `photos.zip`, and `/val` inside it."""
    spec = os.path.expanduser(spec)
    for slash in re.finditer("/", spec):
        if ARCHIVE_NAME.search(start := spec[: slash.start()]) and _is_file(start):
            return start, spec[slash.start() :]
    return spec, ""


def _is_file(path: str) -> bool:
    if "://" in path:
        return bool(tf.io.gfile.exists(path) and not tf.io.gfile.isdir(path))
    return os.path.isfile(path)


def _lister(path: str) -> Callable[[str], Iterator[_Member]] | None:
    with files.open_raw(path) as file:
        if file.read(4) in _ZIP:
            is_document = _OFFICE_PARTS.intersection(zipfile.ZipFile(file).namelist())
            return None if is_document else _zip_members
    try:
        with compression.open_plain(path) as plain:
            return _tar_members if _TAR.match(plain.read(512)) else None
    except compression.FAULTS:
        return None  # which the file's own reader will say


def _zip_members(path: str) -> Iterator[_Member]:
    with files.open_raw(path) as file, zipfile.ZipFile(file) as archive:
        for info in archive.infolist():
            name = info.filename.replace("\\", "/")  # as PowerShell writes them
            if not info.flag_bits & _UTF8_NAMES:  # macOS and Info-ZIP use UTF-8 without saying so
                raw = name.encode("cp437", "replace").decode(errors="replace")
                name = name if "\ufffd" in raw else raw
            if info.flag_bits & 1:
                raise RuntimeError("it has a password")
            link = None
            if stat.S_ISLNK(info.external_attr >> 16):
                link = _beside(name, archive.open(info).read(4096).decode())
            if not name.endswith("/"):
                yield _Member(name, info.file_size, functools.partial(archive.open, info), link)


def _tar_members(path: str) -> Iterator[_Member]:
    with (
        compression.open_plain(path) as file,
        tarfile.open(fileobj=_limited(file, path), mode="r|", errors="backslashreplace") as archive,
    ):
        for info in archive:
            link = _beside(info.name, info.linkname) if info.issym() else info.linkname or None
            if info.isfile() or link:
                content = functools.partial(archive.extractfile, info)
                yield _Member(info.name, info.size, content, link)
        file.read(1 << 20)  # a compressed stream is checked only at its end


def _limited(file: IO[bytes], path: str) -> Any:
    """The library reads a header whole, however long it claims to be."""
    total, packed_size = 0, files.size(path)

    def read(size: int) -> bytes:
        nonlocal total
        total += size
        compression.check_size(path, total, packed_size)
        return file.read(size)

    return types.SimpleNamespace(read=read)


def _beside(name: str, link: str) -> str:
    return posixpath.join(posixpath.dirname(name), link)


def _checked(name: str, members: Iterator[_Member], packed_size: int) -> Iterator[_Member]:
    total = 0
    for count, member in enumerate(members, 1):
        total += member.size
        compression.check_size(name, total, packed_size)
        if count > MOST_MEMBERS:
            raise DataError(f"{name}: has over {MOST_MEMBERS:,} members; unpack it yourself")
        for inner in map(posixpath.normpath, filter(None, [member.name, member.link])):
            if inner.partition("/")[0] in ("", "..") or re.match("[A-Za-z]:/", inner):
                raise DataError(
                    f"{name}: its member {shown(member.name)} points outside the archive; pack the "
                    "files themselves, with paths that start inside it"
                )
        yield member


def _unpack(name: str, members: Iterator[_Member], folder: str, packed_size: int) -> None:
    """Links become copies, so nothing is ever written through one."""
    os.makedirs(folder)
    links, total = [], 0
    for member in _checked(name, members, packed_size):
        total += member.size
        path = os.path.join(folder, posixpath.normpath(member.name))
        os.makedirs(os.path.dirname(path), exist_ok=True)
        if member.link:
            links.append((member, os.path.join(folder, posixpath.normpath(member.link)), path))
        elif content := member.open():
            with content, open(path, "wb") as file:
                shutil.copyfileobj(content, file)
    for member, target, path in links:
        if not os.path.isfile(target):
            cause = f"its member {shown(member.name)} is a link to no file in it"
            raise DataError(f"{name}: {cause}; unpack it yourself")
        total += os.path.getsize(target)
        compression.check_size(name, total, packed_size)
        shutil.copyfile(target, path)
