"""Reads the JSON files of a run or an export, and names one that is damaged."""

import contextlib
from collections.abc import Iterator
from typing import Any

from hooks.json_shapes import fits
from input_fns import checksums
from input_fns.errors import DataError
from input_fns.files import read_bytes
from zoo.base.errors import ZooError

# What code raises when it is given JSON of another shape than it expects.
SHAPE_ERRORS = (LookupError, TypeError, ValueError, AttributeError)


class DamageError(ZooError):
    """A stored file is not as it was written: "PATH: is damaged (CAUSE); REMEDY"."""

    @property
    def fault(self) -> str:
        return str(self).rpartition("; ")[0]


class Document(dict[str, Any]):
    """A file's JSON object. Older releases wrote no checksum, so its shape is checked too."""

    def __init__(self, path: str, remedy: str) -> None:
        """It is empty until `read`."""
        super().__init__()
        self._path, self._remedy = path, remedy

    def read(self) -> "Document":
        try:
            content = checksums.unsealed(read_bytes(self._path))
        except ValueError as error:
            raise self.damaged(str(error)) from error
        if not isinstance(content, dict):
            raise self.damaged("it is not a JSON object")
        self.update(content)
        return self

    def part(self, content: dict[str, Any]) -> "Document":
        """An object inside it, for whose damage the same file is blamed."""
        inner = Document(self._path, self._remedy)
        inner.update(content)
        return inner

    def __missing__(self, key: str) -> Any:
        raise self.damaged(f"it has no {key!r}")

    def damaged(self, cause: str) -> DamageError:
        return DamageError(f"{self._path}: is damaged ({cause}); {self._remedy}")

    def check(self, shapes: dict[str, Any]) -> "Document":
        """`shapes` has one for each key, as `fits` takes them."""
        every = dict.fromkeys(self, shapes["*"]) if "*" in shapes else {}
        for key, shape in (every | {k: v for k, v in shapes.items() if k != "*"}).items():
            name = key.removesuffix("?")
            if (name == key or name in self) and not fits(self[name], shape):
                raise self.damaged(f"its {name!r} has the wrong form")
        return self

    @contextlib.contextmanager
    def blamed_for(self, key: str) -> Iterator[None]:
        """For a part too rich to have its shape spelt out: the block must make sense of it."""
        try:
            yield
        except (ZooError, DataError):
            raise
        except SHAPE_ERRORS as error:
            raise self.damaged(f"its {key!r} has the wrong form") from error
