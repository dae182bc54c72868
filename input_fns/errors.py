"""The error for data that cannot be used as it is."""


class DataError(ValueError):
    """One line: the file, the line in it, the cause, and what to do."""
