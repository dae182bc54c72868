"""TensorFlow Datasets: `tfds:NAME[/CONFIG][:VERSION][:SPLIT]`."""

import re

from input_fns.errors import DataError
from input_fns.sources.source import ColumnSpec, Part, ReaderOptions, Source

_SPEC = re.compile(r"(?P<name>[^:]+(?::[\d*]+\.[\d*]+\.[\d*]+)?)(?::(?P<split>.+))?")


def open_tfds(spec: str, options: ReaderOptions, part: Part, wanted: ColumnSpec) -> Source:
    """Downloads and prepares the data set if it is not on disk, or raises `DownloadError`."""
    match = _SPEC.fullmatch(spec.removeprefix("tfds:").strip())
    if not match:
        raise DataError(f"{spec}: write tfds:NAME or tfds:NAME:SPLIT, such as tfds:mnist:test")
    from input_fns.sources.tfds.builders import prepared_builder
    from input_fns.sources.tfds.split import Split

    builder = prepared_builder(match["name"], options.tfds_data_dir)
    split = Split(builder, match["name"], match["split"], part)
    if "image" in wanted.kinds:
        from input_fns.sources.tfds.pictures import TfdsImages

        return TfdsImages(split, options)
    if wanted.label_kind is None:
        from input_fns.sources.tfds.lines import TfdsLines

        return TfdsLines(split, options)
    if "tokens" in wanted.kinds:
        from input_fns.sources.tfds.tokens import as_tagged

        return as_tagged(split, options)
    from input_fns.sources.tfds.columns import as_table

    return as_table(split, options, wanted)
