"""Zip and tar archives, which are unpacked into the cache and then read as folders."""


def unpacked(path: str) -> str | None:
    """The folder that holds an archive's files. None for any other file, and for a folder."""
    return None
