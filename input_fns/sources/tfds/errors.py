from input_fns.errors import DataError


class Unavailable(DataError):
    """The data set is not on disk, and cannot be had now."""


def first_line(error: BaseException) -> str:
    """TFDS's own messages run to many lines."""
    return str(error).strip().split("\n")[0].rstrip(".:") or type(error).__name__
