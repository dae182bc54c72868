"""Spans as annotation tools write them: doccano, Prodigy, Label Studio, spaCy and their kin."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from input_fns.sources.tagged.sentence import as_text

# The usual names of a column of spans, the likeliest first.
SPAN_NAMES = ("spans", "entities", "label", "labels", "annotations", "annotation", "completions")

_EDGE = "(char|character)?{}(offset|char|position|pos|index|idx)?"
_KEYS = {
    "start": _EDGE.format("(start|begin)"),
    "end": _EDGE.format("(end|stop)"),
    "label": "labels?|entity(type|group|label)|tag",
    "loose_label": "type|entity|category|class",
    "quote": "text",
    "first_token": "tokenstart",
    "last_token": "tokenend",
}


class Annotation(NamedTuple):
    start: int
    end: int
    label: str
    quote: str | None = None  # the text that it marks
    tokens: tuple[int, int] | None = None  # Prodigy's first and last
    other_label: str | None = None  # for when `label` turns out to be the text that it marks


def of_cell(value: Any) -> list[Annotation] | None:
    """None if nobody annotated the text. Whatever is no span is a ValueError."""
    if isinstance(value, dict):
        value = value.get("entities", [value])
    if value is None or value == "":
        return []
    if not isinstance(value, list | tuple):
        raise ValueError(value)
    if is_label_studio(value):
        return _of_label_studio(value)
    return [one for item in value for one in _of_item(item)]


def is_label_studio(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(o, dict) and "result" in o for o in value)


def _of_label_studio(annotations: Sequence[Any]) -> list[Annotation] | None:
    """One annotator's work: the ground truth if there is one, and otherwise the first."""
    done = [one for one in annotations if isinstance(one, dict) and not one.get("was_cancelled")]
    if not done:
        return None
    results = max(done, key=lambda one: bool(one.get("ground_truth"))).get("result") or []
    values = [one.get("value") or {} for one in results if isinstance(one, dict)]
    marked = [value for value in values if isinstance(value, dict) and value.get("labels")]
    return [one for value in marked for one in _of_item(value)]  # not relations or choices


def _of_item(item: Any) -> Iterator[Annotation]:
    if isinstance(item, dict) and isinstance(item.get("points"), list):  # Dataturks
        for point in item["points"]:
            yield from _of_item({**item, **point, "points": None} if isinstance(point, dict) else 0)
        return
    if isinstance(item, dict):
        fields = {_meaning(str(key)): value for key, value in item.items() if value is not None}
        others = [value for key, value in item.items() if _meaning(str(key)) == "loose_label"]
    elif isinstance(item, list | tuple) and len(item) >= 3:
        in_order = item[:3] if _is_offset(item[0]) else (item[1], item[2], item[0])
        fields = dict(zip(("start", "end", "label"), in_order, strict=True))
        others = list(item[3:])
    else:
        raise ValueError(item)
    labels = fields.get("label", fields.get("loose_label"))
    edges = [fields.get(key) for key in ("start", "end", "first_token", "last_token")]
    start, end, first, last = (int(float(str(one))) if _is_offset(one) else None for one in edges)
    if start is None or end is None or labels in (None, ""):
        raise ValueError(item)
    quote = fields["quote"] if isinstance(fields.get("quote"), str) else None
    tokens = None if first is None or last is None else (first, last)
    other = next((one.strip() for one in others if isinstance(one, str) and one != labels), None)
    for label in labels if isinstance(labels, list) else [labels]:
        yield Annotation(start, end, as_text(label).strip(), quote, tokens, other)


def _is_offset(value: Any) -> bool:
    return re.fullmatch(r"-?[0-9]{1,15}(\.0)?", str(value)) is not None


@functools.lru_cache(maxsize=1 << 10)
def _meaning(key: str) -> str | None:
    plain = re.sub(r"[\W_]", "", key.lower())
    return next((name for name, keys in _KEYS.items() if re.fullmatch(keys, plain)), None)


def regrouped(row: dict[str, Any]) -> dict[str, Any]:
    """Hugging Face turns a list of spans into the lists `spans.start`, `spans.end` and so on."""
    for name in [name for name in row if "." in name]:
        outer, _, key = name.rpartition(".")
        if _meaning(key) == "start" and isinstance(row.get(name), list):
            parts = [one for one in row if one.rpartition(".")[0] == outer]
            lists = {one[len(outer) + 1 :]: row.pop(one) for one in parts}
            row[outer] = [_nth(lists, at) for at in range(len(lists[key]))]
    return row


def _nth(lists: Mapping[str, Any], at: int) -> dict[str, Any]:
    return {key: one[at] for key, one in lists.items() if isinstance(one, list) and at < len(one)}
