"""Trying every image before it is used, so that a bad one is named and never fails in a graph."""

import collections
import dataclasses
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence

import tensorflow as tf

from input_fns.errors import DataError
from input_fns.sources.images import libjpeg
from input_fns.sources.images.decode import traced_decoder
from input_fns.sources.images.file_types import GRAPH_FORMATS
from input_fns.sources.images.picture import REPLACE, Picture
from input_fns.sources.source import Shading
from input_fns.sources.stream import batched

_TRIAL_BYTES = 32 << 20
_TRIAL_FILES = 256
_TRIAL_SHAPE = (1, 1, 3)
_NAMED_FAULTS = 10
# libjpeg's words for a picture that comes out partly grey or scrambled.
_LOST_PIXELS = ("premature end", "bad huffman", "bad arithmetic", "instead of rst")
_lock = threading.Lock()  # opening a picture changes the process's warning filters for a moment


@dataclasses.dataclass
class VettedImages:
    sizes: list[tuple[int, int]] = dataclasses.field(default_factory=list)  # upright
    to_convert: set[str] = dataclasses.field(default_factory=set)  # only Pillow reads these


def vet(
    paths: Sequence[str],
    load: Callable[[str], Picture],
    on_sound: Callable[[Picture], None] = lambda _: None,
) -> VettedImages:
    """Raises one `DataError` for all the bad files, so that they can be mended in one go."""
    result = VettedImages()
    faults: dict[str, DataError] = {}

    def with_sound_headers() -> Iterator[Picture]:
        for path in paths:
            try:
                picture = load(path)
                result.sizes.append(picture.upright_size())
                yield picture
            except DataError as fault:
                faults[path] = fault

    for batch in batched(with_sound_headers(), _TRIAL_FILES, lambda p: p.memory, _TRIAL_BYTES):
        native = [picture for picture in batch if picture.format in GRAPH_FORMATS]
        is_clean = _try_graph(native) == []
        for picture in batch:
            try:
                if _needs_converting(picture, is_clean):
                    result.to_convert.add(picture.path)
                on_sound(picture)
            except DataError as fault:
                faults[picture.path] = fault
    if faults:
        first, *others = (path for path in dict.fromkeys(paths) if path in faults)
        raise DataError(f"{faults[first]}{_also(others)}")
    return result


def encoded(pictures: Sequence[Picture], shading: Shading) -> list[bytes]:
    """Pictures that are already in memory, vetted, as files that the graph can decode."""
    by_path = {picture.path: picture for picture in pictures}
    with _lock:
        to_convert = vet(list(by_path), by_path.__getitem__).to_convert
        return [picture.encoded(to_convert, shading) for picture in pictures]


def commonest_size(sizes: Iterable[tuple[int, int]]) -> tuple[int, int]:
    counts = collections.Counter(sizes)
    return max(counts, key=lambda size: (counts[size], size))


def _try_graph(pictures: Sequence[Picture]) -> list[str] | None:
    """libjpeg's warnings, or None if decoding fails."""
    if not pictures:
        return []
    try:
        with libjpeg.caught_warnings() as warnings:
            traced_decoder(_TRIAL_SHAPE)(tf.constant([picture.data for picture in pictures]))
    except tf.errors.OpError:
        return None
    return warnings


def _needs_converting(picture: Picture, batch_is_clean: bool) -> bool:
    warnings: list[str] | None = None
    if picture.format in GRAPH_FORMATS:
        warnings = [] if batch_is_clean else _try_graph([picture])
    if warnings is None or picture.format == "GIF":  # TensorFlow accepts half a GIF
        picture.require_whole()
    for warning in warnings or ():
        if any(words in warning.lower() for words in _LOST_PIXELS):
            raise DataError(f"{picture.path}: this JPEG file is damaged ({warning}); {REPLACE}")
    return warnings is None


def _also(paths: Sequence[str]) -> str:
    if not paths:
        return ""
    named = ", ".join(paths[:_NAMED_FAULTS]) + (", ..." if len(paths) > _NAMED_FAULTS else "")
    return f". {len(paths):,} more cannot be used: {named}"
