"""Tables, texts and numeric sequences, from users' files or from Arrow batches."""

from input_fns.sources.tables.table import from_batches, open_table

__all__ = ["from_batches", "open_table"]
