"""Adds an export to a folder of numbered versions, whole or not at all."""

import contextlib
import errno
import os
from collections.abc import Iterator

import tensorflow as tf

from input_fns import scratch
from zoo.base.errors import ZooError
from zoo.storage import versions
from zoo.storage.folder import check_path, is_local


@contextlib.contextmanager
def workplace(base: str, file: str) -> Iterator[str]:
    """A scratch folder, from which `publish` can move an export that holds `file` to `base`."""
    check_path(base)
    if tf.io.gfile.exists(base) and not tf.io.gfile.isdir(base):
        raise ZooError(f"{base}: is a file; name a folder with --export_dir")
    if any(versions.has(base, name) for name in (versions.GRAPH, versions.RECIPE)):
        raise ZooError(f"{base}: is one version of an export; name the folder that holds it")
    # TF Serving would try to load any numbered folder.
    other = versions.RECIPE if file == versions.GRAPH else versions.GRAPH
    if any(versions.has(version, other) for version in versions.numbered(base).values()):
        raise ZooError(f"{base}: holds exports of another format; name another --export_dir")
    tf.io.gfile.makedirs(base)
    with scratch.folder(base if is_local(base) else None) as private:
        yield private


def publish(written: str, base: str) -> str:
    while True:
        version = os.path.join(base, str(max(versions.numbered(base), default=0) + 1))
        if not is_local(base):
            _upload(written, version)
            return version
        try:
            os.rename(written, version)
            return version
        except OSError as error:
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):  # another export was quicker
                raise


def _upload(source: str, target: str) -> None:
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(source) for name in names]
    for path in sorted(paths, key=lambda path: os.path.basename(path) == versions.GRAPH):
        destination = os.path.join(target, os.path.relpath(path, source))
        tf.io.gfile.makedirs(os.path.dirname(destination))
        tf.io.gfile.copy(path, destination)
