"""Imports `--user_module`, whose calls of `zoo.register` add the user's own models."""

import importlib
import importlib.machinery
import importlib.util
import os
import sys
import traceback

from zoo.base.errors import ZooError

_imported_files: set[str] = set()


def import_user_module(path_or_name: str) -> None:
    path = os.path.abspath(os.path.expanduser(path_or_name))
    if os.path.isfile(path) or os.path.isfile(os.path.join(path, "__init__.py")):
        # As `python FILE` does, so that the module can import its neighbours.
        folder, name = os.path.dirname(path), os.path.basename(path).removesuffix(".py")
    else:
        folder, name, path = os.getcwd(), path_or_name, ""
    if folder not in sys.path:
        sys.path.append(folder)
    if os.path.isfile(path):
        _run_file(path, name)
        return
    try:
        is_a_name = all(part.isidentifier() for part in name.split("."))
        spec = importlib.util.find_spec(name) if is_a_name else None
    except ModuleNotFoundError:
        spec = None
    if spec is None or spec.origin is None:
        from input_fns.files import suggest_path

        as_file = f"{path_or_name.removesuffix('.py')}.py"
        raise ZooError(f"--user_module: no file or module {path_or_name}; {suggest_path(as_file)}")
    _imported_files.add(spec.origin)
    importlib.import_module(name)


def is_imported() -> bool:
    return bool(_imported_files)


def _run_file(path: str, name: str) -> None:
    # A name of our own, since the file may be called as a library is.
    name = f"zoo_user_module_{name}"
    loader = importlib.machinery.SourceFileLoader(name, path)
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    _imported_files.add(path)
    sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(sys.modules[name])


def place_of(error: BaseException) -> str | None:
    """The last line of a user's module that the error came through."""
    if isinstance(error, SyntaxError) and error.filename in _imported_files:
        return f"{error.filename}, line {error.lineno}"
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if frame.filename in _imported_files:
            return f"{frame.filename}, line {frame.lineno}"
    return None
