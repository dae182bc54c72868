"""The `.ts` format of the UEA and UCR archives: `1,2,3:4,5,6:label` after a header of `@` lines."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from input_fns.errors import DataError
from input_fns.sources.names import counted, shown
from input_fns.sources.tables import cells, decoding, numbers
from input_fns.sources.tables.chunk import Chunk, ReadRequest


def read(request: ReadRequest) -> Iterator[Chunk]:
    tags: dict[str, str] = {}
    channels = 0
    for block in decoding.blocks(request):
        lines = pc.utf8_trim_whitespace(block.lines())
        keep = ~cells.matches(lines, "^([#%]|$)")
        for index in np.flatnonzero(keep):
            if "@data" in tags:
                break
            line = lines[index].as_py()
            if not line.startswith("@"):
                cause = f"{shown(line)} comes before the @data line that a .ts file must have"
                raise request.error(block.first_line + int(index), cause)
            words = line.lower().split()
            tags[words[0]], keep[index] = "".join(words[1:2]), False
        if tags.get("@timestamps") == "true":
            raise DataError(f"{request.name}: has time stamps; save the series without them")
        if keep.any():
            places = block.first_line + np.flatnonzero(keep)
            fields = pc.split_pattern(lines.filter(pa.array(keep)), ":")
            has_label = "true" in (tags.get("@classlabel"), tags.get("@targetlabel"))
            declared = tags.get("@dimensions", "")
            channels = channels or (int(declared) if declared.isdecimal() else 0)
            channels = channels or max(1, len(fields[0]) - has_label)
            columns = _columns(request, fields, places, channels, has_label)
            yield Chunk(request.name, columns, places)


def _columns(
    request: ReadRequest, fields: pa.Array, places: np.ndarray, channels: int, has_label: bool
) -> dict[str, pa.Array]:
    widths = cells.to_numpy(pc.list_value_length(fields))
    for row in np.flatnonzero(widths != channels + has_label)[:1]:
        expected = counted(channels, "channel") + (" and a label" if has_label else "")
        cause = f"has {counted(widths[row], 'part')} between colons, where the file has {expected}"
        raise request.error(places[row], cause)
    series = pc.split_pattern(pc.list_flatten(pc.list_slice(fields, 0, channels)), ",")
    lengths = cells.to_numpy(pc.list_value_length(series)).reshape(-1, channels)
    for row in np.flatnonzero((lengths != lengths[:, :1]).any(axis=1))[:1]:
        raise request.error(places[row], "its channels differ in length; fill the gaps with ?")
    offsets = np.concatenate([[0], np.cumsum(lengths[:, 0])])
    words = pc.list_flatten(series)
    parsed = numbers.read(words, ".")
    for index in np.flatnonzero(parsed.stray)[:1]:
        row = np.searchsorted(offsets * channels, index, "right") - 1
        cause = f"{shown(words[index].as_py())} is not a number; write ? for a missing value"
        raise request.error(places[row], cause)
    rows = np.split(parsed.values, offsets[1:-1] * channels)
    by_step = np.concatenate([row.reshape(channels, -1).T.ravel() for row in rows])
    steps = pa.FixedSizeListArray.from_arrays(pa.array(by_step), channels)
    columns = {"sequence": pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), steps)}
    if has_label:
        columns[request.options.label_column or "label"] = pc.list_element(fields, channels)
    return columns
