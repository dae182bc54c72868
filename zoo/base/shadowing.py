"""A user's own `hooks` or `input_fns`, found before ours, gets a message and not a traceback."""

import importlib.util
import os
import sys

from zoo.base.errors import ZooError

_PACKAGES = ("hooks", "input_fns")
_ROOT = os.path.realpath(os.path.join(os.path.realpath(__file__), "..", "..", ".."))


def guard() -> None:
    """If one is hidden, later imports from `zoo` fail, but for the bridge: it needs neither."""
    for name in _PACKAGES:
        if theirs := _in_place_of(name):
            sys.meta_path.insert(0, _Refusal(name, theirs))
            return


def _in_place_of(name: str) -> str | None:
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:  # a module that was made by hand
        return f"the module {name}"
    if spec is None:
        return None
    folders = list(spec.submodule_search_locations or ())
    ours = os.path.realpath(os.path.join(_ROOT, name, "__init__.py"))
    if spec.origin and os.path.realpath(spec.origin) == ours:
        return None
    return folders[0] if folders else spec.origin


class _Refusal:
    def __init__(self, package: str, theirs: str) -> None:
        self._message = (
            f"{theirs} hides Estimator Zoo's own package {package!r}; rename it, or work from "
            "another folder"
        )

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if not name.startswith("zoo.") or name.startswith(("zoo.base", "zoo.bridge")):
            return
        # Python has "-m" there while it looks for the module to run.
        if name == "zoo.__main__" or sys.argv[:1] == ["-m"]:
            sys.exit(f"error: {self._message}")
        raise ZooError(self._message)
