"""libjpeg's warnings, which it prints straight to the process's stderr.

They are the only sign of a hole in a JPEG file: Pillow fills one with grey and says nothing.
"""

import contextlib
import os
import re
import tempfile
import threading
from collections.abc import Iterator

_WARNING = re.compile(
    rb"(?:Corrupt JPEG data|Premature end of JPEG|Invalid SOS parameters|Inconsistent progression"
    rb"|Unknown Adobe color transform|Warning: unknown JFIF revision)[^\n]*\n"
)
_STDERR = 2
_redirecting = threading.RLock()


@contextlib.contextmanager
def caught_warnings() -> Iterator[list[str]]:
    """Fills the list on leaving. Whatever else was written to stderr meanwhile is passed on,
    unless decoding failed: then libjpeg has printed one of a hundred errors, too."""
    warnings: list[str] = []
    with _redirecting, tempfile.TemporaryFile() as log:
        stderr = os.dup(_STDERR)
        os.dup2(log.fileno(), _STDERR)
        try:
            yield warnings
        finally:
            os.dup2(stderr, _STDERR)
            os.close(stderr)
        log.seek(0)
        written = log.read()
    warnings += [line.decode(errors="replace").strip() for line in _WARNING.findall(written)]
    if rest := _WARNING.sub(b"", written):
        os.write(_STDERR, rest)
