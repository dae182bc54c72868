"""What the API changes in its caller's process, and puts back."""

import contextlib
import logging
import os
import threading
import warnings
from collections.abc import Iterator

from zoo.base import runtime
from zoo.display.terminal import printable

_PACKAGES = ("zoo", "hooks", "input_fns")
# Ours, and those that TensorFlow and scikit-learn set as they load. Another thread may be setting
# others meanwhile.
_VARIABLES = ("TF_", "TF2_", "TPU_", "KMP_", "ENABLE_RUNTIME_UPTIME")

_lock = threading.Lock()
_borrowers = 0
_undo = contextlib.ExitStack()


@contextlib.contextmanager
def borrowed() -> Iterator[None]:
    """When the last thread leaves, the environment, loggers and warning filters are as before."""
    global _borrowers
    with _lock:
        if not _borrowers:
            for kept in (_environment_kept(), _loggers_kept(), warnings.catch_warnings()):
                _undo.enter_context(kept)
        _borrowers += 1
    try:
        yield
    finally:
        with _lock:
            _borrowers -= 1
            if not _borrowers:
                _undo.close()


def quieten_tensorflow(verbose: bool = False) -> None:
    """Imports it if need be. Call this while the process is `borrowed`."""
    with _lock:
        runtime.import_tensorflow(verbose)


@contextlib.contextmanager
def _environment_kept() -> Iterator[None]:
    def ours() -> dict[str, str]:
        return {name: value for name, value in os.environ.items() if name.startswith(_VARIABLES)}

    before = ours()
    try:
        yield
    finally:
        for name in ours().keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


@contextlib.contextmanager
def _loggers_kept() -> Iterator[None]:
    from absl import logging as absl_logging

    levels = {one: one.level for one in map(logging.getLogger, ("", "tensorflow", "absl"))}
    verbosity = absl_logging.get_verbosity()
    is_bare = not logging.root.handlers
    try:
        yield
    finally:
        # absl gives a bare root a handler with its first message, even one that it then drops.
        for handler in logging.root.handlers[:1] if is_bare else ():
            logging.root.removeHandler(handler)
        absl_logging.set_verbosity(verbosity)
        for logger, level in levels.items():
            logger.setLevel(level)


@contextlib.contextmanager
def logging_to_stderr() -> Iterator[None]:
    """Shows our messages beside the progress bar. A level that the program has set holds."""
    from hooks.progress import write_line

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            text = record.getMessage()
            is_warning = record.levelno >= logging.WARNING
            lines = [f"warning: {text}"] if is_warning else text.split("\n")
            write_line("\n".join(map(printable, lines)))

    handler = Handler()
    before = {one: (one.level, one.propagate) for one in map(logging.getLogger, _PACKAGES)}
    for logger in before:
        logger.setLevel(logger.level or logging.INFO)
        logger.addHandler(handler)
        logger.propagate = False
    try:
        yield
    finally:
        for logger, (level, propagates) in before.items():
            logger.removeHandler(handler)
            logger.setLevel(level)
            logger.propagate = propagates
