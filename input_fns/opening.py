"""Finds the reader for what a user wrote after `--data`."""

from input_fns.errors import DataError
from input_fns.prepare import Opened
from input_fns.sources.own_dataset import OwnDataset
from input_fns.sources.source import Part, ReaderOptions, Source, Wants

STDIN = "-"


def open_source(spec: str, options: ReaderOptions, wants: Wants, part: Part) -> Source:
    """`spec` is a file, a folder, a glob, `-`, `tfds:NAME[:SPLIT]` or `sample:NAME`."""
    if wants.input_fn is not None:
        return OwnDataset(spec, wants.input_fn)
    # Each reader's libraries take a while to import, and a run needs only one of them.
    if spec.startswith("tfds:"):
        from input_fns.sources.tfds import open_tfds

        return open_tfds(spec, options, part, wants)
    if spec.startswith("sample:"):
        from input_fns.sources.samples import open_sample

        return open_sample(spec.removeprefix("sample:"), options, part)
    if "image" in wants.kinds:
        from input_fns.sources.images import open_images

        return open_images(spec, options, part)
    if "tokens" in wants.kinds:
        from input_fns.sources.tagged import open_tagged

        return open_tagged(spec, options)
    if "corpus" in wants.kinds:
        from input_fns.sources.corpus import open_corpus

        return open_corpus(spec, options)
    from input_fns.sources.tables import open_table

    return open_table(spec, options)


def open_labelled(spec: str, options: ReaderOptions, wants: Wants, part: Part) -> Opened:
    """Opens data to train or evaluate on, which is read more than once."""
    if spec == STDIN:
        raise DataError("only zoo.predict reads stdin: save the data to a file, and name that")
    source = open_source(spec, options, wants, part)
    return Opened(spec, source, options, source.fingerprint())
