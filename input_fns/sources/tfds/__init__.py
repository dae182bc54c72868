"""TensorFlow Datasets: `tfds:NAME[/CONFIG][:VERSION][:SPLIT]`."""

import re

from input_fns.errors import DataError
from input_fns.sources.source import Part, ReaderOptions, Source, Wants
from input_fns.sources.tfds.errors import Unavailable

__all__ = ["Unavailable", "open_tfds"]

_SPEC = re.compile(r"(?P<name>[^:]+(?::[\d*]+\.[\d*]+\.[\d*]+)?)(?::(?P<split>.+))?")


def open_tfds(spec: str, options: ReaderOptions, part: Part, wants: Wants) -> Source:
    """Downloads and prepares the data set if it is not on disk, or raises `Unavailable`."""
    match = _SPEC.fullmatch(spec.removeprefix("tfds:").strip())
    if not match:
        raise DataError(f"{spec}: write tfds:NAME or tfds:NAME:SPLIT, such as tfds:mnist:test")
    # Importing TFDS takes a second, which catching `Unavailable` should not cost.
    from input_fns.sources.tfds.builders import prepared_builder
    from input_fns.sources.tfds.split import Split

    builder = prepared_builder(match["name"], options.tfds_data_dir)
    split = Split(builder, match["name"], match["split"], part)
    if "image" in wants.kinds:
        from input_fns.sources.tfds.pictures import TfdsImages

        return TfdsImages(split, options)
    if "corpus" in wants.kinds:
        from input_fns.sources.tfds.lines import TfdsLines

        return TfdsLines(split, options)
    if "tokens" in wants.kinds:
        from input_fns.sources.tfds.tokens import as_tagged

        return as_tagged(split, options)
    from input_fns.sources.tfds.columns import as_table

    return as_table(split, options, wants)
