"""Small data sets that need no download: `sample:NAME`."""

from input_fns.samples.digits import Digits
from input_fns.source import Part, ReaderOptions, Source


def open_sample(name: str, options: ReaderOptions, part: Part) -> Source:
    return Digits(options, part)
