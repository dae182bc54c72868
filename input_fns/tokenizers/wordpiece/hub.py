"""The files of a Hugging Face model, in a folder or on the Hub."""

import json
import os
import re
from typing import Any

import tensorflow as tf

from input_fns import files
from input_fns.errors import DataError

_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")


class Repository:
    def __init__(self, name: str) -> None:
        self.name = name
        self._path = os.path.expanduser(name)
        self._is_folder = tf.io.gfile.isdir(self._path)
        if self._is_folder:
            return
        if tf.io.gfile.exists(self._path):
            raise self.error("is a file; name the folder that holds config.json")
        if not _HUB_NAME.fullmatch(name):
            advice = "leave out the address" if "://" in name else files.suggest_path(self._path)
            raise self.error(f"is neither a folder nor a name of the form owner/model; {advice}")

    def error(self, cause: str) -> DataError:
        return DataError(f"pretrained={self.name}: {cause}")

    def read(self, name: str) -> bytes | None:
        """None for a file that the model lacks. Ask for config.json first."""
        path = os.path.join(self._path, name) if self._is_folder else self._fetch(name)
        if path is None or not tf.io.gfile.exists(path):
            return None
        with files.open_raw(path) as file:
            return file.read()

    def read_json(self, name: str) -> dict[str, Any]:
        """Empty for a file that the model lacks."""
        content = self.read(name)
        try:
            values = {} if content is None else json.loads(content)
        except ValueError:
            values = None
        if not isinstance(values, dict):
            raise self.error(f"its {name} is not a JSON object; download it again")
        return values

    def lacks(self, what: str, advice: str) -> DataError:
        if self._is_folder:
            return self.error(f"has no {what}; {advice}")
        return self.error(f"its {what} could not be fetched; if it has none, {advice}")

    def _fetch(self, name: str) -> str | None:
        from huggingface_hub import errors, hf_hub_download

        try:
            return str(hf_hub_download(self.name, name, local_files_only=files.is_offline()))
        except errors.HFValidationError as error:
            raise self.error("is neither a folder nor a valid name on the Hub") from error
        except (errors.EntryNotFoundError, errors.HfHubHTTPError) as error:
            # Mirrors answer for a missing file in many ways, so only the first file must be there.
            if name != "config.json":
                return None
            raise self.error(_cause(error)) from error
        except Exception as error:  # each release of the library has its own HTTP client
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise self.error(
                f"{name} could not be downloaded ({cause}); check the network and the disk"
            ) from error


def _cause(error: Exception) -> str:
    if files.is_offline():
        return "is no folder and is not in Hugging Face's cache; unset ZOO_OFFLINE to download it"
    response = getattr(error, "response", getattr(error.__cause__, "response", None))
    if response is not None and response.status_code in (401, 403, 404):
        return (
            "is no folder, and the Hugging Face Hub has no such model that you may read; check the "
            "name, or set HF_TOKEN for a private one"
        )
    return (
        "is no folder and is not in Hugging Face's cache, and the Hub cannot be reached; check "
        "the network, or name a folder that holds the model"
    )
