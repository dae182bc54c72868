"""Fills in the report's templates, in which a plain string is always text."""

import functools
import re
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

if TYPE_CHECKING:
    import jinja2

# Control characters and lone surrogates, which a browser would hide or UTF-8 cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff]")


def render(template: str, **values: Any) -> Markup:
    """A value that lacks what the template asks of it raises a `KeyError`."""
    import jinja2

    try:
        text = _environment().get_template(template).render(values)
    except jinja2.UndefinedError as error:
        raise KeyError(error.message) from error
    return Markup(_UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text))


@functools.cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["spelt"] = format
    return environment
