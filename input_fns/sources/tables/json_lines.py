"""JSON objects: one a line, in one array, spread over lines, or in a layout of pandas."""

import collections
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from input_fns.errors import DataError
from input_fns.sources.names import shown
from input_fns.sources.source import FileStyle
from input_fns.sources.stream import batched
from input_fns.sources.tables import cells, decoding, json_tables, limits, numbers, records
from input_fns.sources.tables.chunk import Chunk, ReadRequest, flat_columns

_MAX_DEPTH = 100
_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")
_SECOND_OBJECT = re.compile(r"\}[ \t]*\n\s*\{|\A\{.*\},\n\{")
_KEY = re.compile(r'"([^"]*)"\s*:')
_Part = tuple[dict[str, pa.Array], np.ndarray]


def read(request: ReadRequest) -> Iterator[Chunk]:
    start = _start(request)
    is_plain = not request.options.skip_rows
    rows = _of_one_value(request, start) if is_plain else None
    first_line = start.partition("\n")[0].rstrip()
    spread = start.startswith("[") or (start.startswith("{") and first_line[-1] in "{[,")
    if rows is not None:
        parts = _numbered(request, rows)
    else:
        parts = _by_object(request) if spread and is_plain else _by_line(request)
    decimal, unit = request.options.decimal, "line" if rows is None else "row"
    style = FileStyle(column_names=request.options.column_names if start[:1] == "[" else ())
    for columns, places in parts:
        decimal = decimal or numbers.decimal_mark(columns.values())
        yield Chunk(request.name, columns, places, unit, True, decimal, style)


def _start(request: ReadRequest) -> str:
    text = ""
    for piece in decoding.pieces(request):
        if len(text := text + piece) >= limits.START_BYTES:
            break
    return text.lstrip()


def _of_one_value(request: ReadRequest, start: str) -> Iterable[dict[str, Any]] | None:
    """The rows of a file that is one object, or one list of lists. None for any other."""
    if not re.match(r"\{|\[\s*\[(?!\s*\{)", start) or _SECOND_OBJECT.search(start):
        return None
    pieces, size = [], 0
    for piece in decoding.pieces(request):
        pieces.append(piece)
        size += len(piece)
        if _SECOND_OBJECT.search("".join(one[-100:] for one in pieces[-2:-1]) + piece):
            return None
        if size > limits.JSON_TABLE_BYTES:
            raise DataError(
                f"{request.name}: is one JSON value of more than {limits.JSON_TABLE_BYTES >> 20} "
                'MiB, which is the limit; save it with orient="records", lines=True'
            )
    try:
        value = json.loads("".join(pieces), strict=False)
    except (ValueError, RecursionError):
        return None  # the other readers name the line
    return json_tables.rows_of(request, value)


def _numbered(request: ReadRequest, rows: Iterable[dict[str, Any]]) -> Iterator[_Part]:
    for batch in batched(enumerate(rows, 1), limits.SPARSE_ROWS):
        places, objects = zip(*batch, strict=True)
        wheres = [f"{request.name}, row {place}" for place in places]
        yield records.to_columns(objects, wheres), np.array(places)


def _by_line(request: ReadRequest) -> Iterator[_Part]:
    for block in decoding.blocks(request):
        lines = block.lines()
        filled = ~cells.mask(pc.utf8_is_space(lines))
        lines, places = lines.filter(pa.array(filled)), block.first_line + np.flatnonzero(filled)
        columns = _parse_with_arrow(lines) if len(lines) and _share_keys(lines) else None
        if columns and not any(_is_rounded(request, *column) for column in columns.items()):
            yield columns, places
            continue
        for start in range(0, len(lines), limits.SPARSE_ROWS):
            part = slice(start, start + limits.SPARSE_ROWS)
            yield _parse_with_python(request, lines[part], places[part].tolist())


def _is_rounded(request: ReadRequest, name: str, array: pa.Array) -> bool:
    """Arrow makes floats of whole numbers past int64. Edition 1 knew categories by those."""
    if request.trained and request.edition == 1 and name in request.trained.kinds():
        return False
    values = pc.list_flatten(array) if cells.is_list(array.type) else array
    return values.type == pa.float64() and (pc.max(pc.abs(values)).as_py() or 0) >= 2**53


def _share_keys(lines: pa.Array) -> bool:
    """Whether a sample of rows has few keys that only one of them has."""
    sample = lines.take(np.arange(0, len(lines), 1 + len(lines) // 200)).to_pylist()
    keys = collections.Counter(key for line in sample for key in set(_KEY.findall(line[:10_000])))
    return sum(count == 1 for count in keys.values()) < 50


def _parse_with_arrow(lines: pa.Array) -> dict[str, pa.Array] | None:
    """None where Arrow will not do: a fault, or a key whose values differ in type."""
    offsets = np.frombuffer(lines.buffers()[1], np.int32)[lines.offset :]
    data = lines.buffers()[2][offsets[0] : offsets[len(lines)]]
    if not pc.all(pc.starts_with(lines, "{")).as_py() or _depth(data) > _MAX_DEPTH:
        return None
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    try:
        table = pyarrow.json.read_json(pa.BufferReader(data), reading)
        schema = pa.schema(_without_timestamps(pa.struct(table.schema)))
        if schema != table.schema:
            parsing = pyarrow.json.ParseOptions(explicit_schema=schema)
            table = pyarrow.json.read_json(pa.BufferReader(data), reading, parsing)
        table.validate(full=True)
    except pa.ArrowException:
        return None
    return flat_columns(table) if len(table) == len(lines) else None


def _depth(data: pa.Buffer) -> int:
    """Arrow recurses without a limit. Brackets in strings count too, which costs only speed."""
    folded = np.frombuffer(data, np.uint8) | 0x20  # [ and ] become { and }
    brackets = folded[(folded == ord("{")) | (folded == ord("}"))]
    return int(np.cumsum(np.where(brackets == ord("{"), 1, -1)).max(initial=0))


def _without_timestamps(kind: pa.DataType) -> pa.DataType:
    """Arrow takes strings that look like dates for timestamps, and so loses their spelling."""
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _without_timestamps(field.type)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_without_timestamps(kind.value_type))
    return pa.string() if pa.types.is_timestamp(kind) else kind


def _parse_with_python(request: ReadRequest, lines: pa.Array, places: list[int]) -> _Part:
    objects = []
    for line, place in zip(lines.to_pylist(), places, strict=True):
        try:
            value = json.loads(line.strip().lstrip("\ufeff").removesuffix(","), strict=False)
        except (ValueError, RecursionError) as error:
            raise request.error(place, _invalid(error, line)) from error
        objects.append(_as_object(request, value, place))
    return _gather(request, objects, places)


def _by_object(request: ReadRequest) -> Iterator[_Part]:
    decoder = json.JSONDecoder(strict=False)
    text, line = "", 1
    for piece in itertools.chain(decoding.pieces(request), [""]):
        text, done = text + piece, 0
        objects, places = [], []
        while True:
            gap = _BETWEEN_OBJECTS.match(text, done)
            assert gap
            line, done = line + gap[0].count("\n"), gap.end()
            if done == len(text):
                break
            try:
                value, end = decoder.raw_decode(text, done)
            except (ValueError, RecursionError) as error:
                if piece and len(text) - done <= limits.LINE_BYTES:
                    break  # the rest of it may be in the next piece
                at = getattr(error, "pos", done)
                cause = _invalid(error, text[max(done, at - 20) : at + 40])
                if piece and (at > done + limits.LINE_BYTES or "Unterminated" in cause):
                    at, cause = done, f"an object is longer than the limit of {limits.LINE_SIZE}"
                raise request.error(line + text.count("\n", done, at), cause) from error
            objects.append(_as_object(request, value, line))
            places.append(line)
            line, done = line + text.count("\n", done, end), end
        text = text[done:]
        for start in range(0, len(objects), limits.SPARSE_ROWS):
            part = slice(start, start + limits.SPARSE_ROWS)
            yield _gather(request, objects[part], places[part])


def _gather(request: ReadRequest, objects: list[dict[str, Any]], places: list[int]) -> _Part:
    columns = records.to_columns(objects, [f"{request.name}, line {at}" for at in places])
    return columns, np.array(places)


def _invalid(error: Exception, text: str) -> str:
    cause = "nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", "")
    return f"is not valid JSON ({cause or 'a number is too long'}): {shown(text.strip())}"


def _as_object(request: ReadRequest, value: Any, line: int) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    if isinstance(value, str) and request.takes_plain_lines:
        return {request.text_column: value}
    cause = f'each row must be a JSON object such as {{"name": value}}, not {shown(value)}'
    raise request.error(line, cause)
