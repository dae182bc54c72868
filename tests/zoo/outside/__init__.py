"""A feature and a head from outside the package, for --user_module."""

from tests.zoo.outside import amount, colour

__all__ = ["amount", "colour"]
