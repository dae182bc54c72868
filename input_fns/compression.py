"""Files compressed by gzip, bzip2, xz or zstd, which are told by their content."""

import bz2
import contextlib
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

from input_fns import files, scratch
from input_fns.errors import DataError

# Whatever is larger must also stay within `MOST_GROWTH` times its packed size.
ALWAYS_UNPACKED_BYTES = 256 << 20
MOST_GROWTH = 100
MOST_UNPACKED_BYTES = 64 << 30

FAULTS = (OSError, EOFError, zlib.error, lzma.LZMAError)  # of a damaged stream
SUFFIX = re.compile(r"\.(gz|gzip|bz2|xz|zst|zstd)$", re.IGNORECASE)
_MAGIC = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh\d(1AY|\x17rE))|(?P<xz>\xfd7zXZ)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
)


def _open_zstd(file: IO[bytes]) -> IO[bytes]:
    import pyarrow as pa  # Python has zstd only from 3.14

    return io.BufferedReader(pa.CompressedInputStream(file, "zstd"))


_OPENERS: dict[str | None, Callable[[Any], Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "zstd": _open_zstd,
    None: lambda file: file,
}


def method_of(path: str) -> str | None:
    return _method(files.read_bytes(path, 8))


def _method(start: bytes) -> str | None:
    match = _MAGIC.match(start)
    return match and match.lastgroup


@contextlib.contextmanager
def open_plain(path: str) -> Iterator[io.BufferedReader]:
    """The file's content, decompressed if need be. A zstd stream cannot seek."""
    with files.open_raw(path) as raw, _OPENERS[_method(raw.peek(8))](raw) as file:
        yield file


def grows_freely(path: str) -> bool:
    return method_of(path) not in (None, "gzip")


@contextlib.contextmanager
def plain_path(path: str) -> Iterator[str]:
    """For readers that must seek, or that know only gzip: a plain copy of any other kind."""
    if not grows_freely(path):
        yield path
        return
    with (
        open_plain(path) as file,
        scratch.folder() as private,
        open(f"{private}/copy", "wb") as copy,
    ):
        while piece := file.read(1 << 20):
            copy.write(piece)
            check_size(path, copy.tell(), files.size(path))
        copy.flush()
        yield copy.name


def check_size(name: str, unpacked: int, packed: int, advice: str = "unpack it yourself") -> None:
    limit = min(max(ALWAYS_UNPACKED_BYTES, MOST_GROWTH * packed), MOST_UNPACKED_BYTES)
    if unpacked > limit:
        raise DataError(
            f"{name}: unpacks to more than {limit >> 20:,} MiB, which is the limit for a file of "
            f"its size; if you trust it, {advice}"
        )
