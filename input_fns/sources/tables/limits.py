"""The limits that docs/tables.md states."""

LINE_BYTES = 16 << 20  # also of a record that spans lines, and so of a cell
COLUMNS = 20_000
CLASSES = 10_000
SEQUENCE_STEPS = 100_000
LINE_SIZE = f"{LINE_BYTES >> 20} MiB"

# How much is read at a time. It bounds memory, and no result depends on it.
BLOCK_BYTES = 2 << 20
# Where every row may bring keys of its own, a block takes memory as its rows squared.
SPARSE_ROWS = 1024
