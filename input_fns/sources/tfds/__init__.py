"""TensorFlow Datasets: from `tfds:NAME[/CONFIG][:VERSION][:SPLIT]` to a source on disk."""

import logging
import os
import re
from typing import Any

import tensorflow as tf
import tensorflow_datasets as tfds
from tensorflow_datasets.core import naming, read_only_builder, registered
from tensorflow_datasets.core.utils import file_utils, gcs_utils

from input_fns import files
from input_fns.errors import DataError, DownloadError, cause_of
from input_fns.sources.source import ColumnSpec, Part, ReaderOptions, Source
from input_fns.sources.tfds import download
from input_fns.sources.tfds.split import Split, nearest

SPEC = re.compile(r"(?P<name>[^:]+(?::[\d*]+\.[\d*]+\.[\d*]+)?)(?::(?P<split>.+))?")
_log = logging.getLogger(__name__)


def open_tfds(spec: str, options: ReaderOptions, part: Part, wanted: ColumnSpec) -> Source:
    """Downloads and prepares the data set if it is not on disk, or raises `DownloadError`."""
    match = SPEC.fullmatch(spec.removeprefix("tfds:").strip())
    if not match:
        raise DataError(f"{spec}: write tfds:NAME or tfds:NAME:SPLIT, such as tfds:mnist:test")
    builder = prepared_builder(match["name"], options.tfds_data_dir)
    split = Split(builder, match["name"], match["split"], part)
    if "image" in wanted.kinds:
        from input_fns.sources.tfds.pictures import TfdsImages

        return TfdsImages(split, options)
    from input_fns.sources.tfds import columns, text

    if wanted.label_kind is None:
        return text.as_corpus(split, options)
    if "tokens" in wanted.kinds:
        return text.as_tagged(split, options)
    return columns.as_table(split, options, wanted)


def prepared_builder(name: str, data_dir: str | None) -> Any:
    """`name` is NAME[/CONFIG][:VERSION]. What is on disk is used, whatever its version."""
    # Otherwise making a builder calls Google's storage, auth and metadata hosts.
    gcs_utils._is_gcs_disabled = True
    data_dir = os.path.expanduser(data_dir) if data_dir else None
    try:
        parsed, arguments = naming.parse_builder_name_kwargs(name)
    except (ValueError, AssertionError) as error:
        raise _unknown(name, name.split("/")[0], data_dir) from error
    try:
        return read_only_builder.builder_from_files(name, data_dir=data_dir)
    except registered.DatasetNotFoundError:
        pass
    except Exception as error:  # TFDS has no error type of its own for damaged files
        raise DataError(
            f"tfds:{name}: its files in {_folder(data_dir)} cannot be read "
            f"({cause_of(error)}); delete them to have them prepared again"
        ) from error
    builder = _from_code(name, parsed.name, arguments, data_dir)
    if not builder.is_prepared():
        _download(name, builder, _folder(data_dir))
    return builder


def _folder(data_dir: str | None) -> str:
    return os.fspath(file_utils.list_data_dirs(given_data_dir=data_dir)[0])


def _unknown(name: str, word: str, data_dir: str | None) -> DataError:
    names = tfds.list_builders(with_community_datasets=False)
    if tf.io.gfile.isdir(_folder(data_dir)):
        names += [entry.rstrip("/") for entry in tf.io.gfile.listdir(_folder(data_dir))]
    advice = nearest(word, set(names) - {"downloads"})
    return DataError(f"tfds:{name}: no such data set in TFDS or in {_folder(data_dir)}; {advice}")


def _from_code(name: str, base: str, arguments: dict[str, Any], data_dir: str | None) -> Any:
    config = arguments.get("config")
    try:
        builder_class = registered.imported_builder_cls(base)
    except registered.DatasetNotFoundError as error:
        folder = os.path.join(_folder(data_dir), base)
        if not tf.io.gfile.isdir(folder):
            raise _unknown(name, base, data_dir) from error
        there = [entry.rstrip("/") for entry in tf.io.gfile.listdir(folder) if entry[0] != "."]
        raise DataError(
            f"tfds:{name}: {folder} holds no such config or version; {nearest(config or '', there)}"
        ) from error
    except Exception as error:
        raise DataError(f"tfds:{name}: TFDS cannot load it ({cause_of(error)})") from error
    configs = builder_class.builder_configs
    if config and config not in configs:
        advice = nearest(config, configs) if configs else f"write tfds:{base}"
        raise DataError(f"tfds:{name}: {base} has no config {config}; {advice}")
    if not tf.io.gfile.isdir(os.path.join(_folder(data_dir), base)):
        _require_online(name, _folder(data_dir))  # a few builders go online as they are made
    try:
        return builder_class(data_dir=data_dir, **arguments)
    except Exception as error:
        raise DataError(f"tfds:{name}: {cause_of(error)}") from error


def _require_online(name: str, folder: str) -> None:
    if files.is_offline():
        raise DownloadError(f"tfds:{name} is not in {folder}, and ZOO_OFFLINE is set")


def _download(name: str, builder: Any, folder: str) -> None:
    _require_online(name, folder)
    missing = f"tfds:{name} is not in {folder}"
    _log.info("%s: downloading and preparing it", missing)
    try:
        download.prepare(builder)
    except ConnectionError as error:
        raise DownloadError(f"{missing}, and its download failed ({cause_of(error)})") from error
    except Exception as error:  # a builder runs code of its own, and may want any package
        raise DownloadError(f"{missing}, and cannot be prepared ({cause_of(error)})") from error
