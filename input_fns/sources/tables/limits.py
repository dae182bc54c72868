"""The limits that docs/tables.md states."""

LINE_BYTES = 16 << 20  # also of a record that spans lines, and so of a cell
COLUMNS = 20_000
CLASSES = 10_000
SEQUENCE_STEPS = 100_000
SHEET_CELLS = 50_000_000
WORKBOOK_BYTES = 2 << 30  # unpacked
JSON_TABLE_BYTES = 512 << 20  # of a table that is one value, and so is read whole
LINE_SIZE = f"{LINE_BYTES >> 20} MiB"

# How much is read at a time. It bounds memory, and no result depends on it.
BLOCK_BYTES = 2 << 20
START_BYTES = 64 << 10  # which tell a format
# Where every row may bring keys of its own, a block takes memory as its rows squared.
SPARSE_ROWS = 1024
