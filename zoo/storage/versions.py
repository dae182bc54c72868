"""Where things are in an export, and which version a path means."""

import logging
import os
import re
import shlex

import tensorflow as tf

from input_fns import checksums
from input_fns.files import open_raw
from zoo.base.errors import ZooError
from zoo.storage.documents import DamageError, Document
from zoo.storage.folder import CONFIG, EXPORTS, READER_OPTIONS_SHAPE, check_format, is_local

# TF Serving loads a version once this file is there, so an object store gets it last.
GRAPH = "saved_model.pb"
DESCRIPTION = os.path.join("assets.extra", "zoo.json")
EXAMPLE_REQUEST = os.path.join("assets.extra", "example_request.json")
RAW_REQUEST = os.path.join("assets.extra", "example_raw_request.json")
WARMUP = os.path.join("assets.extra", "tf_serving_warmup_requests")
RECIPE, CLIENT = "model.json", "client.py"  # of an export in another format than SavedModel

_REMEDY = "copy the whole export again, or make another with zoo export"
_DESCRIPTION_SHAPES = {
    "model": str,
    "user_module?": str | None,
    "step": int,
    "weights": str,
    "reader_options": READER_OPTIONS_SHAPE,
    "checksums?": {"*": str},
    "assets?": {"*": str},
    "unknown_shares?": dict,
    "inputs?": {"*": dict},
    "raw_inputs?": {"*": dict},
}

_log = logging.getLogger(__name__)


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
    versions = (path, *numbered(path).values())
    # One that has lost its graph comes last, so that `check` can say so.
    return next((one for name in (GRAPH, DESCRIPTION) for one in versions if has(one, name)), None)


def refuse_other_formats(path: str) -> None:
    path = os.path.expanduser(path)
    for version in (path, *numbered(path).values()):
        if has(version, RECIPE) and has(version, CLIENT):
            raise ZooError(f"{version}: is no SavedModel; run its {CLIENT}, or name the run folder")


def base_of(path: str) -> str | None:
    """Where later versions appear, for a run folder or a folder of exports. Else None."""
    path = os.path.expanduser(path).rstrip("/") or "/"
    if os.path.basename(path) == GRAPH or has(path, GRAPH):
        return None
    return os.path.join(path, EXPORTS) if has(path, CONFIG) else path


def read_description(version: str) -> Document:
    path = os.path.join(version, DESCRIPTION)
    if not tf.io.gfile.exists(path):
        raise DamageError(
            f"{version}: has no {DESCRIPTION}, which says how to read its inputs; {_REMEDY}"
        )
    description = Document(path, _REMEDY).read().check({"format_version": int})
    check_format(version, description["format_version"])
    return description.check(_DESCRIPTION_SHAPES)


def check(version: str) -> None:
    """Compares its graph and weights with their checksums, which older exports lack."""
    if not has(version, DESCRIPTION):
        return
    for name, checksum in {GRAPH: None, **read_description(version).get("checksums", {})}.items():
        path = os.path.join(version, name)
        if not has(version, name):
            raise DamageError(f"{path}: is missing; {_REMEDY}")
        with open_raw(path) as file:
            if checksum and checksums.of_file(file) != checksum:
                raise DamageError(f"{path}: is damaged (its checksum has changed); {_REMEDY}")


def find(base: str, step: int | None, weights: str) -> str | None:
    """The newest whole version that has these weights."""
    for version in numbered(base).values():
        if has(version, GRAPH) and has(version, DESCRIPTION):
            try:
                description = read_description(version)
                if (description["step"], description["weights"]) == (step, weights):
                    check(version)
                    return version
            except DamageError as error:
                _log.warning("%s; passing over that export", error.fault)
    return None


def size_of_newest(base: str) -> int | None:
    """In bytes."""
    for version in numbered(base).values():
        walk = tf.io.gfile.walk(version)
        paths = (os.path.join(folder, name) for folder, _, names in walk for name in names)
        return sum(tf.io.gfile.stat(path).length for path in paths)
    return None


def curl_command(version: str, url: str) -> str | None:
    """Sends the export's example request. None where curl could not read that."""
    if not (is_local(version) and has(version, EXAMPLE_REQUEST)):
        return None
    return shlex.join(
        ["curl", "-d", f"@{os.path.join(version, EXAMPLE_REQUEST)}", f"{url}:predict"]
    )
