"""What form a user's data has, judged from its start, so that a model can be chosen for it.

Importing this does not import TensorFlow, and nor does `of_images` on a local path.
"""

import contextlib
import enum
import glob
import gzip
import itertools
import logging
import os
import re
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from input_fns.errors import DataError
from input_fns.sources import open_labelled
from input_fns.sources.source import ColumnSpec, ReaderOptions

if TYPE_CHECKING:
    from input_fns.sources.tables.chunk import ReadRequest
    from input_fns.sources.tfds.split import Split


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


class Finding(NamedTuple):
    form: Form
    evidence: str  # completes "the data holds ..."


TAGGED = Finding(Form.TAGGED, "tagged tokens")
CORPUS = Finding(Form.CORPUS, "plain text with no label")

PICTURE_NAME = re.compile(
    r"\.(a?png|jpe?g|jfif|gif|bmp|webp|tiff?|avif|p[bgpn]m|jp2|hei[cf]|jxl|dng|dcm)$", re.I
)
_IDX = re.compile(r"(idx\d|ubyte)([-_.]?int)?( ?\(\d+\))?(\.gz|\.bin)?$", re.I)
_IMAGE_SAMPLES = ("digits",)
_SMALL_SIDE = 64
_LISTED_FILES = 500
_HEAD_LINES = 1000
_EVERY_COLUMN = ColumnSpec(("number", "category", "text", "sequence"))


def detect(spec: str, options: ReaderOptions) -> Finding:
    """A fault that would stop any reader is raised. Others are left for the right one to name."""
    from input_fns.sources import column_forms
    from input_fns.sources.samples import open_sample
    from input_fns.sources.tables.source import TableSource
    from input_fns.sources.tagged.source import TaggedSource

    if found := of_images(spec, options):
        return found
    if spec.startswith("tfds:"):
        return _of_tfds(spec, options)
    if not spec.startswith("sample:"):
        with _unheard():
            return _of_files(spec, options)
    sample = open_sample(spec, options, "train")
    if isinstance(sample, TableSource):
        return column_forms.of_table(sample)
    return TAGGED if isinstance(sample, TaggedSource) else CORPUS


def of_images(spec: str, options: ReaderOptions) -> Finding | None:
    if spec.startswith("sample:"):
        is_images = spec.split(":")[1] in _IMAGE_SAMPLES
        return Finding(Form.SMALL_IMAGES, "small images") if is_images else None
    if spec.startswith("tfds:"):
        return _of_tfds_images(_split(spec, options), options)
    names = list(itertools.islice(_file_names(spec), _LISTED_FILES))
    if any(map(_IDX.search, names)):
        return Finding(Form.SMALL_IMAGES, "images in IDX files")
    pictures = sum(bool(PICTURE_NAME.search(name)) for name in names)
    # A table may have a few plots beside it, and each photo a file or two of notes.
    if pictures and (pictures == len(names) or pictures > max(5, len(names) / 4)):
        return Finding(Form.PHOTOS, "image files")
    return None


def may_list_images(path: str) -> bool:
    """Whether the start of a local file mentions one. Only `detect` can be sure."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    path = os.path.expanduser(path)
    if not os.path.isfile(path):
        return False
    with contextlib.suppress(OSError, EOFError, StopIteration, zlib.error, pa.ArrowException):
        if path.lower().endswith(".parquet"):
            head = str(next(pq.ParquetFile(path).iter_batches(1)).to_pylist())
        else:
            with (gzip.open if path.lower().endswith(".gz") else open)(path, "rb") as file:
                head = b"".join(file.readline(1 << 16) for _ in range(5)).decode("latin-1")
        return any(map(PICTURE_NAME.search, re.findall(r"\.\w+", head.replace("\0", ""))))
    return False


def _file_names(spec: str) -> Iterator[str]:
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
            yield os.path.basename(path)
        for _, folders, names in walk(path) if is_folder(path) else ():
            is_run = "config.json" in names and "schema" in folders
            folders[:] = [] if is_run else sorted(one for one in folders if one[0] != ".")
            yield from () if is_run else sorted(name for name in names if name[0] != ".")


@contextlib.contextmanager
def _unheard() -> Iterator[None]:
    """The reader that trains will say which files it leaves out."""
    logger = logging.getLogger("input_fns.sources.tables.discovery")

    def refuse(_: logging.LogRecord) -> bool:
        return False

    logger.addFilter(refuse)
    try:
        yield
    finally:
        logger.removeFilter(refuse)


def _of_files(spec: str, options: ReaderOptions) -> Finding:
    from input_fns.sources import STDIN, column_forms
    from input_fns.sources.tables import formats
    from input_fns.sources.tables.source import checked, open_table

    if spec == STDIN:
        open_labelled(spec, options, _EVERY_COLUMN, "train")  # which refuses it
    if os.path.exists(spec) and not (os.path.isfile(spec) or os.path.isdir(spec)):
        raise DataError(f"{spec}: can be read only once, so no model can be chosen; name a --model")
    format_ = (options.format or "").lower()
    if format_ in ("conll", "conllu"):
        return TAGGED
    if format_ == "text":
        return CORPUS
    request = _first_file(spec, checked(options))
    if formats.detect(request) == "csv":
        if _has_tagged_lines(request):
            return TAGGED
        if not _has_columns(request):
            return CORPUS
    folder = None if os.path.isdir(spec) else os.path.dirname(os.path.expanduser(spec))
    return column_forms.of_table(open_table(spec, options), folder)


def _first_file(spec: str, options: ReaderOptions) -> "ReadRequest":
    from input_fns.sources.corpus import _ALSO_TEXT
    from input_fns.sources.source import another_model
    from input_fns.sources.tables import decoding
    from input_fns.sources.tables.discovery import DataFiles

    try:
        found = DataFiles(spec, options, another_model)
    except DataError:
        found = DataFiles(spec, options, another_model, _ALSO_TEXT)
    requests = list(found.requests(None, True, lambda _: None))
    filled = (one for one in requests if next(decoding.raw_pieces(one, 64), b""))
    return next(filled, requests[0])


def _has_tagged_lines(request: "ReadRequest") -> bool:
    """One token a line with its tag, in sentences that end at blank lines or are numbered."""
    from input_fns.sources.names import NameIndex
    from input_fns.sources.tagged import conll, roles

    lines = [line for _, line in itertools.islice(conll.numbered_lines(request), _HEAD_LINES)]
    filled = [line for line in lines if line.strip(" \t,;")]
    if request.suffix in (".conll", ".conllu", ".iob", ".bio"):
        return True
    if len(request.options.delimiter or "") > 1 and request.options.delimiter not in ("tab", "\\t"):
        return False
    dialect, rows = conll.sample(request, filled)
    plain = [line for line in filled if not line.startswith(("#", "-DOCSTART-"))]
    if dialect.width < 2 or not rows or len(rows) < 0.9 * len(plain):
        return False
    names = NameIndex(rows[0])
    if names.find(*conll._SENTENCE_NAMES) and names.find(*roles.TAG_NAMES):
        has_words = sum(" " not in "".join(row) for row in rows) > 0.9 * len(rows) - 1
        return has_words and names.find(*roles.TOKEN_NAMES) is not None
    runs = itertools.groupby(lines, lambda line: bool(line.strip(" \t,;")))
    sentences = sum(is_filled for is_filled, _ in runs)
    if conll.is_conllu(filled) and dialect.delimiter == "\t" and sentences > 1:
        return True
    if dialect.span_column is not None and sentences > 1:
        return len(rows) > 1.2 * sentences
    tags = {row[-1] for row in rows}
    return 2 * sentences < len(rows) < 100 * (sentences - 1) and len(tags) < len(rows) / 2


def _has_columns(request: "ReadRequest") -> bool:
    from input_fns.sources.tables import decoding, dialect, header

    options = request.options
    if request.suffix in (".csv", ".tsv") or options.format or options.delimiter:
        return True
    if options.column_names or options.text_column or names_a_label(options):
        return True
    known = header.known_names(request)
    table = dialect.detect(request, decoding.head(request), known)
    if table.width < 2 and not any(len(row.cells) > 1 for row in table.rows[:1]):
        return False
    is_even = table.width > 1 and table.regularity > 0.9 and len(table.rows) > 1
    return is_even or dialect.matches(table.rows[0], known) > 0


def names_a_label(options: ReaderOptions) -> bool:
    """Whether any option is set that only labelled data has a use for."""
    return bool(
        options.named_labels or options.task or options.label_separator or options.label_map
    )


def _split(spec: str, options: ReaderOptions) -> "Split":
    from input_fns.sources import tfds

    match = tfds._SPEC.fullmatch(spec.removeprefix("tfds:").strip())
    if not match:
        tfds.open_tfds(spec, options, "train", _EVERY_COLUMN)  # which says how to write it
    assert match
    builder = tfds._prepared_builder(match["name"], options.tfds_data_dir)
    return tfds.Split(builder, match["name"], match["split"], "train")


def _of_tfds_images(split: "Split", options: ReaderOptions) -> Finding | None:
    from tensorflow_datasets import features

    for name, feature in split.features.items():
        if isinstance(feature, features.Image) and name not in options.ignore_columns:
            is_small = all(side and side <= _SMALL_SIDE for side in feature.shape[:2])
            return Finding(Form.SMALL_IMAGES if is_small else Form.PHOTOS, "images")
    return None


def _of_tfds(spec: str, options: ReaderOptions) -> Finding:
    from tensorflow_datasets import features

    from input_fns.sources import column_forms
    from input_fns.sources.tfds.columns import as_table
    from input_fns.sources.tfds.split import is_text

    split = _split(spec, options)
    lists = [one.feature for one in split.features.values() if isinstance(one, features.Sequence)]
    has_tags = any(isinstance(one, features.ClassLabel) for one in lists)
    if has_tags and any(map(is_text, lists)):
        return TAGGED
    is_labelled = split.supervised(1) or names_a_label(options)
    if not is_labelled and all(map(is_text, split.features.values())):
        with contextlib.suppress(DataError):
            is_labelled = bool(split.label(None))
        if not is_labelled:
            return CORPUS
    return column_forms.of_table(as_table(split, options, _EVERY_COLUMN))
