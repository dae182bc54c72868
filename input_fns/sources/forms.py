"""The forms that data can have, and what can be told of local files without TensorFlow.

`detection` does the rest.
"""

import contextlib
import enum
import glob
import gzip
import itertools
import os
import re
import warnings
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from input_fns.sources.source import ReaderOptions


class Form(enum.Enum):
    """Each value is the word for it in a model's traits."""

    SMALL_IMAGES = "small images"
    PHOTOS = "photos"
    TABLE = "table"
    TABLE_WITH_NAMES = "table with names"  # or other short texts
    TABLE_WITH_PROSE = "table with prose"
    TEXT = "text"  # one, or a pair
    SEQUENCE = "sequence"
    TAGGED = "tagged"
    CORPUS = "corpus"
    TEXTS_TO_WRITE = "texts to write"
    DIALOGUES = "dialogues"
    GRAPH = "graph"
    ENVIRONMENT = "environment"
    ENVIRONMENT_WITH_A_TEACHER = "environment with a teacher"


class FormFinding(NamedTuple):
    form: Form
    evidence: str  # completes "the data holds ..."


TAGGED = FormFinding(Form.TAGGED, "tagged tokens")
CORPUS = FormFinding(Form.CORPUS, "plain text with no label")

PICTURE_NAME = re.compile(
    r"\.(a?png|jpe?g|jfif|gif|bmp|webp|tiff?|avif|p[bgpn]m|jp2|hei[cf]|jxl|dng|dcm)$", re.I
)
ARCHIVE_NAME = re.compile(r"\.(zip|tgz|tbz2?|txz|tzst|tar(\.(gz|bz2|xz|zstd?))?)$", re.I)
_IDX = re.compile(r"(idx\d|ubyte)([-_.]?int)?( ?\(\d+\))?(\.gz|\.bin)?$", re.I)
_IMAGE_SAMPLES = ("digits",)
_LISTED_FILES, _OPENED_FILES = 500, 8
SMALL_SIDE = 64


def by_flags(options: ReaderOptions) -> FormFinding | None:
    """Some flags are for one form alone."""
    if options.target_column:
        return FormFinding(Form.TEXTS_TO_WRITE, "a text to write")
    if options.context_column or options.reference_column:
        return FormFinding(Form.DIALOGUES, "responses in dialogues")
    if options.edges:
        return FormFinding(Form.GRAPH, "the nodes of a graph")
    return None


def of_images(spec: str) -> FormFinding | None:
    """By the names of the first files. None for other data."""
    if spec.startswith("sample:"):
        is_images = spec.split(":")[1] in _IMAGE_SAMPLES
        return FormFinding(Form.SMALL_IMAGES, "small images") if is_images else None
    paths = list(itertools.islice(_file_paths(spec), _LISTED_FILES))
    names = list(map(os.path.basename, paths))
    if any(map(_IDX.search, names)):
        return FormFinding(Form.SMALL_IMAGES, "images in IDX files")
    pictures = sum(bool(PICTURE_NAME.search(name)) for name in names)
    # A table may have a few plots beside it, and each photo a file or two of notes.
    if pictures and (pictures == len(names) or pictures > max(5, len(names) / 4)):
        first = [path for path in paths if PICTURE_NAME.search(path)][:_OPENED_FILES]
        if all(map(_is_small_and_grey, first)):
            return FormFinding(Form.SMALL_IMAGES, "small grey images")
        return FormFinding(Form.PHOTOS, "image files")
    return None


def _is_small_and_grey(path: str) -> bool:
    """As digits and letters are, which a network that knows photos gains little on."""
    from PIL import Image

    # Whatever is wrong with a file is the reader's to report.
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with Image.open(path) as image:
            return max(image.size) <= SMALL_SIDE and Image.getmodebase(image.mode) == "L"
    return False


def may_list_images(path: str) -> bool:
    """Whether the start of a local file mentions one, or it is an archive. Only `detect` knows."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    path = os.path.expanduser(path)
    if any(map(ARCHIVE_NAME.search, path.split("/"))):
        return True
    if not os.path.isfile(path):
        return False
    with contextlib.suppress(OSError, EOFError, StopIteration, zlib.error, pa.ArrowException):
        if path.lower().endswith(".parquet"):
            from input_fns.sources import frames

            first = next(pq.ParquetFile(path).iter_batches(1))
            head = str(frames.to_list(first.to_struct_array()))
        else:
            with (gzip.open if path.lower().endswith(".gz") else open)(path, "rb") as file:
                head = b"".join(file.readline(1 << 16) for _ in range(5)).decode("latin-1")
        return any(map(PICTURE_NAME.search, re.findall(r"\.\w+", head.replace("\0", ""))))
    return False


def _file_paths(spec: str) -> Iterator[str]:
    spec = os.path.expanduser(spec)
    if "://" in spec:
        import tensorflow as tf

        from input_fns import files

        paths, is_folder, walk = files.resolve(spec), tf.io.gfile.isdir, tf.io.gfile.walk
    else:
        paths = [spec] if os.path.exists(spec) else sorted(glob.glob(spec))
        is_folder, walk = os.path.isdir, lambda top: os.walk(top, followlinks=True)
    for path in paths:
        if not is_folder(path):
            yield path
        for parent, folders, names in walk(path) if is_folder(path) else ():
            is_run = "config.json" in names and "schema" in folders
            folders[:] = [] if is_run else sorted(one for one in folders if one[0] != ".")
            visible = () if is_run else sorted(name for name in names if name[0] != ".")
            yield from (os.path.join(parent, name) for name in visible)


def names_a_label(options: ReaderOptions) -> bool:
    """Whether any option is set that only labelled data has a use for."""
    return bool(
        options.named_labels or options.task or options.label_separator or options.label_map
    )
