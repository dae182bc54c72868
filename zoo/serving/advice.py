"""How to call an export, as lines to paste into a shell."""

import os
import shlex

from zoo.storage import versions
from zoo.storage.folder import is_local


def curl(version: str, url: str) -> str | None:
    """None where curl could not read the export's example request."""
    if not (is_local(version) and versions.has(version, versions.EXAMPLE_REQUEST)):
        return None
    body = "@" + os.path.join(version, versions.EXAMPLE_REQUEST)
    return shlex.join(["curl", "-d", body, f"{url}:predict"])
