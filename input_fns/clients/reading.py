"""Chooses the function with which a client reads each column of a layout."""

from input_fns.clients import cells
from input_fns.clients.settings import Step, rules_for_python, step
from input_fns.sources.source import Column, Layout
from input_fns.sources.tables import rewrites
from input_fns.sources.tagged.raw_text import has_offsets


def readers(layout: Layout) -> dict[str, Step]:
    """By the name of an input column, or of the date or list that gives several."""
    found = {column.name: _reader(column, layout) for column in layout.inputs}
    for name, split in layout.split_columns.items():
        if split.kind == "date":
            rules = rewrites.of_dates(split.order, layout.edition)
            found[name] = step(cells.read_date, rules=rules_for_python(rules))
        else:
            rules = rewrites.of_lists(layout.style.decimal)
            size = len(split.inputs)
            found[name] = step(cells.read_list, rules=rules_for_python(rules), size=size)
    return found


def _reader(column: Column, layout: Layout) -> Step:
    decimal = layout.style.decimal
    if column.kind in ("image", "tensor"):
        return step(cells.unchanged)
    if column.kind == "observation":
        rules = rules_for_python(rewrites.of_lists(decimal))
        return step(cells.read_array, rules=rules, shape=column.shape)
    if column.kind == "tokens":
        is_running = has_offsets(layout) and column == layout.inputs[0]
        return step(cells.read_running_text if is_running else cells.read_tokens)
    if column.kind == "number":
        return step(cells.read_number, rules=rules_for_python(rewrites.of_numbers(column, decimal)))
    if column.kind == "sequence":
        rules = rules_for_python(rewrites.of_lists(decimal))
        return step(cells.read_steps, rules=rules, channels=column.shape[0])
    if column.kind == "text":
        return step(cells.read_text, rules=rules_for_python(rewrites.of_texts(column)))
    rules, width = rules_for_python(rewrites.of_categories(column)), column.code_width or 0
    return step(cells.read_category, rules=rules, known=column.categories, width=width)
