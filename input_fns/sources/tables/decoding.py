"""A text file in any encoding and with any line ends, as blocks of UTF-8 lines."""

import codecs
import dataclasses
import functools
import itertools
import json
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from input_fns import compression, files
from input_fns.errors import DataError
from input_fns.sources.names import shown
from input_fns.sources.tables import limits
from input_fns.sources.tables.chunk import ReadRequest

HEAD_LINES = 200
_INSIDE_CHARACTERS = bytes(range(0x30, 0x100))  # no lower byte is part of a longer character


@dataclasses.dataclass(frozen=True)
class Block:
    """Whole lines of UTF-8, each ending in a line feed."""

    data: bytes
    first_line: int

    def lines(self) -> pa.Array:
        """The lines with their line feeds, sharing the block's memory."""
        ends = np.flatnonzero(np.frombuffer(self.data, np.uint8) == ord("\n")) + 1
        offsets = np.concatenate([[0], ends]).astype(np.int32)
        return pa.StringArray.from_buffers(
            len(ends), pa.py_buffer(offsets), pa.py_buffer(self.data)
        )


def _line_feeds(data: bytes) -> int:
    """Many times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def read_start(path: str, name: str) -> bytes:
    return next(_decompressed(path, name, limits.START_BYTES), b"")


def raw_pieces(request: ReadRequest, size: int) -> Iterator[bytes]:
    if not request.is_in_memory:
        return _decompressed(request.path, request.name, size)
    return (request.start[at : at + size] for at in range(0, len(request.start), size))


def _decompressed(path: str, name: str, size: int) -> Iterator[bytes]:
    grows_freely = functools.cache(compression.grows_freely)  # which opens the file
    try:
        with compression.open_plain(path) as file:
            total = 0
            while piece := file.read(size):
                total += len(piece)
                # Gzip has always been read at any size, and grows only a thousandfold.
                if total > compression.ALWAYS_UNPACKED_BYTES and grows_freely(path):
                    compression.check_size(name, total, files.size(path))
                yield piece
    except compression.FAULTS as error:
        raise DataError(f"{name}: is damaged or cut short ({error})") from error


def stated_encoding(request: ReadRequest) -> str | None:
    """By the file's first bytes, such as a byte-order mark, or else by --encoding."""
    found = json.detect_encoding(request.start)
    return request.options.encoding if found == "utf-8" else found


def _texts(request: ReadRequest, size: int) -> Iterator[str]:
    if encoding := stated_encoding(request):
        yield from codecs.iterdecode(raw_pieces(request, size), encoding)
        return
    # Latin-1 takes any bytes, so the library never comes to guessing.
    encodings = ["utf-8", *filter(None, [_trained_encoding(request)]), "windows-1252", "latin-1"]
    is_said = bool(_trained_encoding(request))
    for line, data in _whole_characters(request, size):
        if data.isascii():
            yield data.decode()
            continue
        from bs4 import UnicodeDammit

        found = UnicodeDammit(data, user_encodings=encodings)
        if found.original_encoding == "utf-8":
            yield str(found.unicode_markup)
            continue
        # Line by line, since programs append to each other's files.
        lines = [UnicodeDammit(one, user_encodings=encodings) for one in data.splitlines(True)]
        for number, one in enumerate(lines, line):
            if one.original_encoding != "utf-8" and not is_said:
                is_said = True
                request.warn(
                    f"{request.name}, line {number}: is not UTF-8, so it is read as Windows-1252, "
                    f"giving {_example(str(one.unicode_markup))}; if that is wrong, name the "
                    "encoding, such as --encoding=cp1251 or --encoding=shift_jis"
                )
        yield "".join(str(one.unicode_markup) for one in lines)


def _trained_encoding(request: ReadRequest) -> str | None:
    name = request.trained_style.encoding
    return name if name and not codecs.lookup(name).name.startswith("utf") else None


def _example(line: str) -> str:
    first = next((at for at, letter in enumerate(line) if not letter.isascii()), 0)
    return shown(line[max(0, first - 15) : first + 15].strip())


def _whole_characters(request: ReadRequest, size: int) -> Iterator[tuple[int, bytes]]:
    """Pieces that end with a line where they can, and the line at which each starts."""
    line, rest = 1, b""
    for piece in raw_pieces(request, size):
        data = rest + piece
        end = data.rfind(b"\n") + 1 or len(data.rstrip(_INSIDE_CHARACTERS))
        end = end or len(data) * (len(data) > limits.LINE_BYTES)
        if end:
            yield line, data[:end]
        line, rest = line + _line_feeds(data), data[end:]
    if rest:
        yield line, rest


def pieces(request: ReadRequest, size: int | None = None) -> Iterator[str]:
    """The file's text with line feeds for line ends, cut anywhere."""
    line, held, lone_return = 1, "", None
    try:
        for piece in itertools.chain(_texts(request, size or limits.BLOCK_BYTES), [""]):
            text, held = held + piece, ""
            if line == 1:
                text = text.lstrip("\ufeff")
            if piece and text.endswith("\r"):
                text, held = text[:-1], "\r"
            if "\r" in text:
                text = text.replace("\r\r\n", "\n").replace("\r\n", "\n")
                # A lone CR ends a line in a file from an old Mac; elsewhere it is part of a text.
                if lone_return is None:
                    is_mac = line == 1 and text.count("\r") > text.count("\n")
                    lone_return = "\n" if is_mac else " "
                text = text.replace("\r", lone_return)
            line += text.count("\n")
            if text:
                yield text
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        cause = f"is not valid {stated_encoding(request)}; name the file's encoding with --encoding"
        raise request.error(line + before.count(b"\n"), cause) from error


def blocks(request: ReadRequest, size: int | None = None) -> Iterator[Block]:
    """The file's lines, less those that --skip_rows names."""
    line, rest = 1, b""
    skip = request.options.skip_rows or 0
    for piece in pieces(request, size):
        data = rest + piece.encode()
        if len(data) > limits.LINE_BYTES and b"\n" not in data[: limits.LINE_BYTES + 1]:
            raise request.error(line, f"is longer than the limit of {limits.LINE_SIZE}")
        if line <= skip:
            *skipped, data = data.split(b"\n", skip - line + 1)
            line += len(skipped)
        end = data.rfind(b"\n") + 1
        data, rest = data[:end], data[end:]
        if data:
            yield Block(data, line)
            line += _line_feeds(data)
    if rest and line > skip:
        yield Block(rest + b"\n", line)


def head(request: ReadRequest) -> Block:
    """The first lines: enough to tell how the file is laid out."""
    taken: list[bytes] = []
    for block in blocks(request):
        taken += block.data.split(b"\n", HEAD_LINES - len(taken))[:-1]
        if len(taken) >= HEAD_LINES or sum(map(len, taken)) > limits.LINE_BYTES / 4:
            break
    return Block(b"".join(line + b"\n" for line in taken), 1 + (request.options.skip_rows or 0))
