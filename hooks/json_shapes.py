"""Whether stored JSON has the shape that its readers rely on."""

from typing import Any

NUMBER = int | float


def fits(value: Any, shape: Any) -> bool:
    """A shape is a type, a tuple of alternatives, `[shape]` for a list, or a dict of shapes.

    In a dict, a key that ends in "?" may be absent, and "*" stands for all other keys.
    """
    if isinstance(shape, tuple):
        return any(fits(value, one) for one in shape)
    if isinstance(shape, list):
        return isinstance(value, list) and all(fits(item, shape[0]) for item in value)
    if not isinstance(shape, dict):
        return value is None if shape is None else isinstance(value, shape)
    return (
        isinstance(value, dict)
        and all(key in value for key in shape if not key.endswith(("?", "*")))
        and all(
            fits(item, shape.get(key, shape.get(f"{key}?", shape.get("*", object))))
            for key, item in value.items()
        )
    )
