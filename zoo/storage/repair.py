"""A run's schema/ and its exports hold the same vocabularies, so each can restore the other's."""

import logging
import os
from collections.abc import Mapping, Sequence

import tensorflow as tf

from hooks.files import replacing
from input_fns import fitted_files
from input_fns.files import read_bytes
from input_fns.fitted_files import Expected
from zoo.base.errors import ZooError
from zoo.storage import versions
from zoo.storage.documents import Document
from zoo.storage.folder import EXPORTS, SCHEMA, stored_schema

ASSETS = "assets"

_log = logging.getLogger(__name__)


def restore(directory: str, files: Mapping[str, Expected], others: Sequence[str]) -> list[str]:
    """Replaces damaged files by intact ones from other folders. Returns the paths that remain."""
    damaged = []
    for name, expected in files.items():
        path = os.path.join(directory, name)
        copies = filter(expected.is_met_by, (os.path.join(other, name) for other in others))
        if not expected.is_met_by(path):
            if copy := next(copies, None):
                _replace(path, copy)
            else:
                damaged.append(path)
        elif not expected.checksum and read_bytes(copy := next(copies, path)) != read_bytes(path):
            _log.warning("%s differs from its copy %s, so one of them is damaged", path, copy)
    return damaged


def _replace(path: str, copy: str) -> None:
    try:
        tf.io.gfile.makedirs(os.path.dirname(path))
        with replacing(path) as temporary:
            tf.io.gfile.copy(copy, temporary, overwrite=True)
    except tf.errors.OpError as error:
        raise ZooError(
            f"{path}: is missing or damaged, and cannot be written; replace it with {copy}"
        ) from error
    _log.warning("%s was missing or damaged, and has been restored", path)


def assets_of_exports(base: str) -> list[str]:
    return [os.path.join(version, ASSETS) for version in versions.numbered(base).values()]


def check_export(version: str) -> None:
    """An export that is still in its run folder gets a damaged asset back from there."""
    if not versions.has(version, versions.DESCRIPTION):
        return
    base = os.path.dirname(version if "://" in version else os.path.abspath(version))
    run, name = os.path.split(base)
    others = [os.path.join(run, SCHEMA)] if name == EXPORTS else []
    files = _expected_assets(version, versions.read_description(version), others)
    for path in restore(os.path.join(version, ASSETS), files, others):
        raise ZooError(
            f"{path}: is missing or damaged; copy the whole export again, or make another"
        )


def _expected_assets(
    version: str, description: Document, others: Sequence[str]
) -> dict[str, Expected]:
    if ASSETS in description:
        return {name: Expected(checksum) for name, checksum in description[ASSETS].items()}
    # Before format 4, only the graph knows which assets it needs.
    graph = read_bytes(os.path.join(version, versions.GRAPH))
    found = map(fitted_files.names_in, (os.path.join(version, ASSETS), *others))
    texts = (name for names in found for name in names if name.endswith((".txt", ".tsv")))
    names = {name for name in texts if name.encode() in graph}
    if not names or "tensor" in stored_schema(description)["features"]:  # a user's own assets
        return {}
    try:
        variables = tf.train.list_variables(os.path.join(version, "variables", "variables"))
    except (ValueError, IndexError, RuntimeError, tf.errors.OpError):
        return {}  # loading the export reports this
    # Each entry of a vocabulary has a row in some table of weights.
    sizes = {shape[0] for name, shape in variables if name.endswith("/table")}
    return {name: Expected(lines=sizes if name.endswith(".txt") else ()) for name in sorted(names)}
