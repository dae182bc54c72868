"""A library that only some of a file's tests need."""

import pytest


class Optional:
    """Stands for a module, and skips the test that first uses it if it is not installed."""

    def __init__(self, name):
        self._name = name

    def __getattr__(self, attribute):
        if attribute.startswith(("_", "pytest")):  # collecting tests looks at every global
            raise AttributeError(attribute)
        return getattr(pytest.importorskip(self._name), attribute)
