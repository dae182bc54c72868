"""Quick checks that what we stored is as we left it. They find damage, not forgery."""

import json
import os
import re
import zlib
from collections.abc import Mapping
from typing import IO, Any

_CHUNK_BYTES = 1 << 20
_SEAL = re.compile(rb'\{\n "checksum": "([0-9a-f]{8})",')


def of_bytes(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def of_file(file: IO[bytes]) -> str:
    total = 0
    while chunk := file.read(_CHUNK_BYTES):
        total = zlib.crc32(chunk, total)
    return f"{total:08x}"


def of_folder(folder: str) -> dict[str, str]:
    """For each file under a local folder, by its path within that."""
    found = {}
    for parent, _, names in os.walk(folder):
        inner = os.path.relpath(parent, folder)
        for name in names:
            with open(os.path.join(parent, name), "rb", buffering=0) as file:
                found[os.path.normpath(os.path.join(inner, name))] = of_file(file)
    return found


def sealed(content: Mapping[str, Any]) -> str:
    """JSON whose first key is a checksum of the text after it. `content` must not be empty."""
    text = json.dumps(content, indent=1, allow_nan=False).removeprefix("{") + "\n"
    return f'{{\n "checksum": "{of_bytes(text.encode())}",{text}'


def unsealed(text: bytes) -> Any:
    """The JSON without its checksum, or a `ValueError`. Text with no seal is taken on trust."""
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError("it is not JSON" if text else "it is empty") from error
    if (seal := _SEAL.match(text)) and seal[1].decode() != of_bytes(text[seal.end() :]):
        raise ValueError("it does not match its checksum line, which an edit must remove")
    if isinstance(content, dict):
        content.pop("checksum", None)
    return content
