"""A text file in any encoding and with any line ends, as blocks of UTF-8 lines."""

import codecs
import dataclasses
import itertools
import re
import zlib
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from input_fns import compression
from input_fns.errors import DataError
from input_fns.sources.tables import limits
from input_fns.sources.tables.chunk import ReadRequest

HEAD_LINES = 200
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
# Python's "surrogateescape" turns each byte that is not UTF-8 into U+DC80..U+DCFF.
_STRAY_BYTES = re.compile("[\udc80-\udcff]+")
_WINDOWS_1252 = {
    0xDC00 + byte: bytes([byte]).decode("cp1252", "ignore") or chr(byte) for byte in range(128, 256)
}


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


def raw_pieces(request: ReadRequest, size: int) -> Iterator[bytes]:
    try:
        with compression.open_plain(request.path) as file:
            while piece := file.read(size):
                yield piece
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"{request.name}: is damaged or cut short ({error})") from error


def wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, told by a byte-order mark or by a zero in most second bytes."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[:512:2], head[1:512:2]
    for zeros, letters, encoding in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > len(zeros) / 2 and letters.count(0) <= len(letters) / 20:
            return encoding
    return None


class _Decoder:
    def __init__(self, request: ReadRequest, head: bytes) -> None:
        self._request = request
        marked = "utf-8" if head.startswith(codecs.BOM_UTF8) else wide_encoding(head)
        self._encoding = marked or request.options.encoding
        self._decoder = codecs.getincrementaldecoder(self._encoding or "utf-8")()
        self._guessed = False

    def decode(self, piece: bytes, line: int) -> str:
        state = self._decoder.getstate()
        try:
            return self._decoder.decode(piece, final=not piece)
        except UnicodeError as error:
            before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
            at = line + before.count(b"\n")
            if self._encoding:
                cause = f"is not valid {self._encoding}; name the file's encoding with --encoding"
                raise self._request.error(at, cause) from error
        inherited = self._request.trained_style.encoding
        if inherited and not codecs.lookup(inherited).name.startswith("utf"):
            self._encoding = inherited
            self._decoder = codecs.getincrementaldecoder(inherited)()
            return self.decode(state[0] + piece, line)
        self._decoder.setstate(state)
        self._decoder.errors = "surrogateescape"
        text = self._decoder.decode(piece, final=not piece)
        self._decoder.errors = "strict"
        return self._as_western(text, at)

    def _as_western(self, text: str, line: int) -> str:
        # Accents come one or two at a time. Whole words of such bytes are another script.
        runs = [len(run) for run in _STRAY_BYTES.findall(text)]
        if sum(run for run in runs if run > 2) > max(3, 0.3 * sum(runs)):
            raise self._request.error(
                line,
                "is neither UTF-8 nor Western European text; name its encoding, "
                "such as --encoding=cp1251, --encoding=shift_jis or --encoding=gb18030",
            )
        if not self._guessed:
            self._guessed = True
            self._request.warn(
                f"{self._request.name}, line {line}: is not UTF-8, so such bytes are read as "
                "Windows-1252; if that is wrong, pass --encoding"
            )
        return _STRAY_BYTES.sub(lambda run: run[0].translate(_WINDOWS_1252), text)


def pieces(request: ReadRequest, size: int | None = None) -> Iterator[str]:
    """The file's text with line feeds for line ends, cut anywhere."""
    raw = raw_pieces(request, size or limits.BLOCK_BYTES)
    head = next(raw, b"")
    decoder = _Decoder(request, head)
    line, held, lone_return = 1, "", None
    for piece in itertools.chain([head], raw, [b""]):
        text, held = held + decoder.decode(piece, line), ""
        if line == 1:
            text = text.lstrip("\ufeff")
        if piece and text.endswith("\r"):
            text, held = text[:-1], "\r"
        if "\r" in text:
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n")
            # A lone CR ends a line in a file from an old Mac; elsewhere it is part of a text.
            if lone_return is None:
                lone_return = "\n" if line == 1 and text.count("\r") > text.count("\n") else " "
            text = text.replace("\r", lone_return)
        line += text.count("\n")
        if text:
            yield text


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
            line += data.count(b"\n")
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
