"""Builds HTML in which a plain string is always text."""

import base64
import html
import re
from collections.abc import Iterable, Sequence
from typing import Any

_VOID = ("img", "meta", "link")
# Control characters and lone surrogates, which a browser would hide or UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff]")


class Markup(str):
    """HTML that is already escaped."""


def tag(name: str, /, *children: Any, **attributes: Any) -> Markup:
    """A child is text, Markup, None, or a list of those. Write `class_` for class."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_escape(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{pairs}>" + ("" if name in _VOID else f"{_join(children)}</{name}>"))


def table(head: Sequence[str], rows: Iterable[Sequence[Any]], numbers_from: int = 1) -> Markup:
    def row(cell: str, values: Sequence[Any]) -> Markup:
        kinds = ["number" if column >= numbers_from else None for column in range(len(values))]
        return tag("tr", [tag(cell, v, class_=k) for v, k in zip(values, kinds, strict=True)])

    body = tag("tbody", [row("td", values) for values in rows])
    return tag("div", tag("table", tag("thead", row("th", head)), body), class_="scroll")


def section(title: str, note: str | None, *children: Any) -> Markup:
    heading = [tag("h2", title), tag("p", note, class_="note") if note else None]
    return tag("section", heading, *children, id=title.lower().replace(" ", "-"))


def shortened(text: str, length: int = 60) -> Markup:
    """Isolated from the direction of the text around it; if cut, it shows more on hover."""
    if len(text) <= length:
        return tag("bdi", text)
    return tag("bdi", text[: length - 1] + "…", title=text[:2000])


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _join(children: Iterable[Any]) -> str:
    return "".join(
        _join(child) if isinstance(child, list) else _escape(child)
        for child in children
        if child is not None
    )


def _escape(value: Any) -> str:
    if isinstance(value, Markup):
        return value
    return html.escape(_UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", str(value)))
