"""Where things are in an export, and which version a path means."""

import json
import os
import re
import shlex
from typing import Any

import tensorflow as tf

from input_fns.files import read_bytes
from zoo.base.errors import ZooError
from zoo.storage.folder import CONFIG, check_format, is_local

# TF Serving loads a version once this file is there, so an object store gets it last.
GRAPH = "saved_model.pb"
DESCRIPTION = os.path.join("assets.extra", "zoo.json")
EXAMPLE_REQUEST = os.path.join("assets.extra", "example_request.json")
WARMUP = os.path.join("assets.extra", "tf_serving_warmup_requests")


def number_of(folder: str) -> int | None:
    name = os.path.basename(folder.rstrip("/"))
    return int(name) if re.fullmatch("[0-9]+", name) else None


def numbered(base: str) -> dict[int, str]:
    """The numbered folders of `base`, whole or not, the newest first."""
    names = tf.io.gfile.listdir(base) if tf.io.gfile.isdir(base) else []
    found = {number_of(name): os.path.join(base, name.rstrip("/")) for name in names}
    return {n: found[n] for n in sorted((n for n in found if n is not None), reverse=True)}


def has(version: str, name: str) -> bool:
    return bool(tf.io.gfile.isdir(version) and tf.io.gfile.exists(os.path.join(version, name)))


def named_by(path: str) -> str | None:
    """`export/N` itself, or the newest version in `export/`. None for anything else."""
    path = os.path.expanduser(path).rstrip("/") or "/"
    if os.path.basename(path) == GRAPH and tf.io.gfile.exists(path):
        return os.path.dirname(path) or "."
    if has(path, CONFIG) and not has(path, GRAPH):
        return None
    return next((one for one in (path, *numbered(path).values()) if has(one, GRAPH)), None)


def read_description(version: str) -> dict[str, Any]:
    path = os.path.join(version, DESCRIPTION)
    if not tf.io.gfile.exists(path):
        raise ZooError(
            f"{version}: has no {DESCRIPTION}, which says how to read its inputs; copy the whole "
            "export, or make one with zoo export"
        )
    try:
        description = dict(json.loads(read_bytes(path)))
        found = int(description["format_version"])
    except (ValueError, TypeError, KeyError) as error:
        raise ZooError(f"{path}: is damaged; copy the export again, or make another") from error
    check_format(version, found)
    return description


def find(base: str, step: int | None, weights: str) -> str | None:
    """The newest version that has these weights."""
    for version in numbered(base).values():
        if has(version, GRAPH) and has(version, DESCRIPTION):
            description = read_description(version)
            if (description["step"], description["weights"]) == (step, weights):
                return version
    return None


def curl_command(version: str, url: str) -> str | None:
    """Sends the export's example request. None where curl could not read that."""
    if not (is_local(version) and has(version, EXAMPLE_REQUEST)):
        return None
    return shlex.join(
        ["curl", "-d", f"@{os.path.join(version, EXAMPLE_REQUEST)}", f"{url}:predict"]
    )
