"""Which format a file is in: by --format, else by its content, else by its name."""

import codecs
import re
from collections.abc import Callable, Iterator

from input_fns.errors import DataError
from input_fns.sources.tables import (
    decoding,
    delimited,
    fasttext,
    json_lines,
    parquet,
    rejected,
    tfrecord,
    time_series,
)
from input_fns.sources.tables.chunk import Chunk, ReadRequest

READERS: dict[str, Callable[[ReadRequest], Iterator[Chunk]]] = {
    "csv": delimited.read,
    "tsv": delimited.read,
    "jsonl": json_lines.read,
    "json": json_lines.read,
    "parquet": parquet.read,
    "tfrecord": tfrecord.read,
    "ts": time_series.read,
    "fasttext": fasttext.read,
    "text": delimited.read_lines,
}
_BY_SUFFIX = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".tfrecord": "tfrecord",
    ".tfrecords": "tfrecord",
    ".ts": "ts",
}
_EXPORT = "export it as CSV or Parquet"
_NOT_READ = (
    (rb".{257}ustar[\x00 ][0 ]", "an archive among other files", "name it alone"),
    (rb"7z\xbc\xaf|Rar!\x1a", "a 7z or RAR archive", "unpack it and name what is inside"),
    (rb"\x04\x22\x4d\x18|\x1f\x9d|\x5d\x00\x00", "compressed in a rare way", "decompress it"),
    (rb"SQLite format 3", "an SQLite database", "export a table as CSV"),
    (rb"ARROW1|FEA1|\xff\xff\xff\xff", "an Arrow or Feather file", _EXPORT),
    (rb"\x93NUMPY", "a NumPy array", _EXPORT),
    (rb"\x89HDF", "an HDF5 file", _EXPORT),
    (rb"\x80[\x02-\x05]", "a pickle", _EXPORT),
    (rb"%PDF-", "a PDF document", "pass a table such as a CSV file"),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "an image", "use a model for images, such as {}"),
    (rb"version https://git-lfs", "a Git LFS pointer", "fetch the data with git lfs pull"),
)
# A length of under 2**32 bytes, its checksum, and the first tag of an Example.
_TFRECORD = re.compile(rb".{4}\x00{4}.{4}[\x0a\x12]|\x00{8}\x29\x03\x98\x07", re.DOTALL)
# Unlike a sequence in a table's first cell, it has no separator after its end.
_LIST_OF_ROWS = re.compile(r'(?!.*\]\] *[\t;|])\[\s*\[\s*(["\d-]|null|true|false)')
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")


def read(request: ReadRequest, format_: str | None = None) -> Iterator[Chunk]:
    """No chunk is empty."""
    return filter(len, rejected.left_out(request, READERS[format_ or detect(request)](request)))


def is_binary(text: str) -> bool:
    return len(_CONTROL.findall(text)) > max(2, len(text) / 20)


def detect(request: ReadRequest) -> str:
    if request.sheet is not None:
        return "csv"
    head, given = request.start, request.options.format
    if given in ("parquet", "tfrecord"):
        return given
    if not given and head.startswith(b"PAR1") and b"\x00" in head:
        return "parquet"
    if not given and _TFRECORD.match(head) and not head.startswith(codecs.BOM_UTF32_LE):
        return "tfrecord"
    for magic, what, advice in _NOT_READ:
        if re.match(magic, head, re.DOTALL):
            advice = advice.format(request.wanted.models_for("image")) if "{}" in advice else advice
            raise DataError(f"{request.name}: is {what}, which is not read; {advice}")
    named = _BY_SUFFIX.get(request.suffix)
    if not given and named in ("parquet", "tfrecord"):
        return named
    text = head.decode(decoding.stated_encoding(request) or "utf-8", "replace")
    text = text.lstrip("\ufeff \r\n\t")
    if is_binary(text):
        raise DataError(
            f"{request.name}: is neither text, Parquet nor TFRecord; "
            "save it as CSV, or pass --encoding if it is text"
        )
    return given or _text_format(request, text) or named or "csv"


def _text_format(request: ReadRequest, text: str) -> str | None:
    if re.match(r'(\[\s*)?\{\s*("[^"\n]*"\s*:|\})', text):
        return "jsonl"
    if fasttext.is_in(request, text):
        return "fasttext"
    if request.takes_plain_lines:
        return None
    if _LIST_OF_ROWS.match(text) and request.suffix not in (".csv", ".tsv"):
        return "jsonl"
    if re.match("<" if request.suffix == ".xls" else r"(?i)<(\?xml|!doctype html|html)", text):
        raise DataError(f"{request.name}: is an HTML or XML page, not a table; save it as CSV")
    if re.search(r"(?im)^@relation\s", text) and re.search(r"(?im)^@attribute\s", text):
        raise DataError(f"{request.name}: is an ARFF file, which is not read; export it as CSV")
    if re.search(r"(?im)^@(problemname|classlabel)\s", text):
        return "ts"
    return None
