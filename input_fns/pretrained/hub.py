"""The files of a Hugging Face model, in a folder or on the Hub."""

import difflib
import json
import os
import re
from typing import Any

import tensorflow as tf

from input_fns import files
from input_fns.errors import DataError

CONFIG = "config.json"

_HUB_NAME = re.compile(r"(?P<model>(\w[\w.-]*/)?\w[\w.-]*)(@(?P<revision>\w[\w./-]*))?")
_WELL_KNOWN = (
    *("google-bert/bert-base-uncased", "google-bert/bert-base-cased"),
    *("distilbert/distilbert-base-uncased", "distilbert/distilgpt2", "openai-community/gpt2"),
    *("FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"),
    *("sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-mpnet-base-v2"),
    *("facebook/dinov2-small", "microsoft/resnet-50", "google/vit-base-patch16-224"),
)


class Repository:
    """`name` is a folder, or owner/model with an optional @revision."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.commit: str | None = None  # on the Hub, every file comes from this one
        self._path = os.path.expanduser(name)
        if tf.io.gfile.isdir(self._path):
            return
        if tf.io.gfile.exists(self._path):
            raise self.error(f"is a file; name the folder that holds {CONFIG}")
        if not (parts := _HUB_NAME.fullmatch(name)):
            advice = "leave out the address" if "://" in name else files.suggest_path(self._path)
            raise self.error(f"is neither a folder nor a name of the form owner/model; {advice}")
        self._model, self._revision = parts["model"], parts["revision"]
        self.commit = os.path.basename(os.path.dirname(str(self._fetch(CONFIG))))

    def error(self, cause: str) -> DataError:
        return DataError(f"pretrained={self.name}: {cause}")

    def read(self, name: str) -> bytes | None:
        """None for a file that the model lacks."""
        path = self._fetch(name) if self.commit else os.path.join(self._path, name)
        if path is None or not tf.io.gfile.exists(path):
            return None
        with files.open_raw(path) as file:
            return file.read()

    def read_json(self, name: str, kind: type = dict) -> Any:
        """Empty for a file that the model lacks."""
        content = self.read(name)
        try:
            values = kind() if content is None else json.loads(content)
        except ValueError:
            values = None
        if not isinstance(values, kind):
            form = "object" if kind is dict else "list"
            raise self.error(f"its {name} is not a JSON {form}; download it again")
        return values

    def lacks(self, what: str, advice: str) -> DataError:
        if self.commit and _is_offline():
            return self.error(f"its {what} is not in Hugging Face's cache; {self._download_it()}")
        return self.error(f"has no {what}; {advice}")

    def _fetch(self, name: str) -> str | None:
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        model, revision = self._model, self.commit or self._revision
        try:
            cached = self.commit and try_to_load_from_cache(model, name, revision=revision)
            if cached:  # a path, or a note that there is no such file
                return cached if isinstance(cached, str) else None
            return hf_hub_download(model, name, revision=revision, local_files_only=_is_offline())
        except errors.HFValidationError as error:
            raise self.error("is neither a folder nor a valid name on the Hub") from error
        except Exception as error:  # each release of the library has its own HTTP client
            # A mirror's answers arrive as the cause of an error that only says "not found".
            response = getattr(error, "response", getattr(error.__cause__, "response", None))
            status = getattr(response, "status_code", None)
            if not self.commit:
                raise self.error(self._why_not_found(status)) from error
            if status == 404 or _is_offline():
                return None
            cause = f"HTTP {status}" if status else type(error.__cause__ or error).__name__
            raise self.error(
                f"its {name} could not be downloaded ({cause}); check the network and the disk, "
                "or set ZOO_OFFLINE=1 if Hugging Face's cache has the whole model"
            ) from error

    def _why_not_found(self, status: int | None) -> str:
        meant = self._meant()
        if status not in (401, 403, 404):
            cause = "this is offline" if _is_offline() else "the Hub cannot be reached"
            remedy = "" if _is_offline() else "check the network, or "
            advice = meant or remedy + self._download_it()
            return f"is no folder and is not in Hugging Face's cache, and {cause}; {advice}"
        what = "model or revision" if self._revision else "model"
        advice = meant or "check the name on its page, and set HF_TOKEN if it is private"
        return f"is no folder, and the Hugging Face Hub has no such {what}; {advice}"

    def _meant(self) -> str | None:
        """A folder nearby or a well-known model, if the name is a slip for one."""
        advice = files.suggest_path(self._path)
        if tf.io.gfile.exists(os.path.join(advice.removeprefix("did you mean ")[:-1], CONFIG)):
            return advice
        known = {name.partition("/")[2].lower(): name for name in _WELL_KNOWN}
        close = difflib.get_close_matches(self._model.rpartition("/")[2].lower(), known, 1, 0.9)
        is_slip = close and self._model != known[close[0]]
        return f"did you mean {known[close[0]]}?" if is_slip else None

    def _download_it(self) -> str:
        revision = f" --revision {self._revision}" if self._revision else ""
        unset = "unset ZOO_OFFLINE, or " if files.is_offline() else ""
        return (
            f"{unset}run `hf download {self._model}{revision} --local-dir FOLDER` where there is a "
            "network, and set the hparam pretrained=FOLDER"
        )


def _is_offline() -> bool:
    from huggingface_hub import constants

    return files.is_offline() or bool(constants.HF_HUB_OFFLINE)
