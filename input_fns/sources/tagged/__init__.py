"""Sentences whose tokens each have a tag: CoNLL columns, CoNLL-U, JSON Lines and Parquet."""

from input_fns.sources.source import ReaderOptions, Source

__all__ = ["open_tagged"]


def open_tagged(spec: str, options: ReaderOptions) -> Source:
    """A file, a folder, a glob, or "-" for standard input."""
    # A target imports this package for its tag set, and has no use for the readers.
    from input_fns.sources.tagged.formats import open_files

    return open_files(spec, options)
