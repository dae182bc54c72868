"""Small data sets that need no download: `sample:NAME`, or `sample:NAME:PART`."""

import difflib
import importlib

from input_fns.errors import DataError
from input_fns.sources.samples.sample import Sample
from input_fns.sources.source import Part, ReaderOptions

NAMES = ("digits", "entities", "phrases", "prose", "wine")


def open_sample(name: str, options: ReaderOptions, part: Part) -> Sample:
    spec = name.removeprefix("sample:")
    name, _, asked = spec.partition(":")
    if name not in NAMES:
        close = difflib.get_close_matches(name.lower(), NAMES, 1, 0.5)
        advice = f"did you mean sample:{close[0]}?" if close else f"choose from {', '.join(NAMES)}"
        raise DataError(f"sample:{spec}: no such sample; {advice}")
    if asked not in ("", "train", "test"):
        raise DataError(f"sample:{spec}: no such part; write sample:{name}:train or :test")
    # Imported by name, so that the digits do not wait for the table reader's libraries.
    module = importlib.import_module(f"{__name__}.{name}")
    sample: Sample = getattr(module, name.capitalize())(options, asked or part)
    return sample
