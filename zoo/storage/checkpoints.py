"""A folder of checkpoints. A checkpoint's index file is written last, and marks it complete."""

import dataclasses
import errno
import logging
import os
import re
from typing import Literal

import tensorflow as tf

from hooks.files import replacing, write_text

Which = Literal["best", "latest"]
Weights = Literal["averaged", "raw"]

_STEM = "model.ckpt"
_FILE = re.compile(rf"{re.escape(_STEM)}-(\d+)\.(index|data-\d+-of-\d+)(\.tmp|\.tempstate\d+)?")

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    prefix: str
    step: int


class Checkpoints:
    def __init__(self, directory: str) -> None:
        self.directory = directory

    def prefix(self, step: int) -> str:
        return os.path.join(self.directory, f"{_STEM}-{step}")

    def _files(self) -> list[tuple[int, str]]:
        """(step, name), a step's index after its data."""
        if not tf.io.gfile.isdir(self.directory):
            return []
        matches = map(_FILE.fullmatch, tf.io.gfile.listdir(self.directory))
        return sorted((int(match[1]), match[0]) for match in matches if match)

    def steps(self) -> list[int]:
        return [step for step, name in self._files() if name.endswith(".index")]

    def is_whole(self, step: int) -> bool:
        """Reads every tensor, which checks it against its checksum."""
        try:
            reader = tf.train.load_checkpoint(self.prefix(step))
            names = reader.get_variable_to_shape_map()
            for name in names:
                reader.get_tensor(name)
        except (tf.errors.OpError, IndexError, RuntimeError, ValueError) as error:
            # The reader gives most faults the same type, so only the text tells this one apart.
            if os.strerror(errno.EACCES) in str(error):
                raise PermissionError(errno.EACCES, "cannot be read", self.prefix(step)) from error
            return False
        return bool(names)

    def newest_whole(self) -> int | None:
        for step in reversed(self.steps()):
            if self.is_whole(step):
                return step
            _log.warning("%s is damaged; falling back to the checkpoint before", self.prefix(step))
        return None

    def set_aside_after(self, step: int) -> None:
        """Renames later checkpoints, which are damaged, so that they push no good one out."""
        later = [later for later in self.steps() if later > step]
        for found, name in self._files():
            if found in later:
                path = os.path.join(self.directory, name)
                tf.io.gfile.rename(path, f"{path}.damaged", overwrite=True)

    def point_to(self, step: int | None) -> None:
        """Writes the file that tells Estimator where to resume. Its path is relative."""
        pointer = os.path.join(self.directory, "checkpoint")
        if step is not None:
            write_text(pointer, f'model_checkpoint_path: "{_STEM}-{step}"\n', f"{pointer}.tmp")
        elif tf.io.gfile.exists(pointer):
            tf.io.gfile.remove(pointer)

    def copy_from(self, other: "Checkpoints", step: int) -> None:
        tf.io.gfile.makedirs(self.directory)
        for found, name in other._files():
            if found == step and not _is_unfinished(name):
                path = os.path.join(self.directory, name)
                with replacing(path, f"{path}.tmp") as temporary:
                    tf.io.gfile.copy(os.path.join(other.directory, name), temporary, overwrite=True)

    def adopt(self, prefix: str) -> int:
        """Renames a checkpoint after the step that it holds, and returns that step."""
        step = int(tf.train.load_variable(prefix, "global_step"))
        for path in sorted(tf.io.gfile.glob(f"{prefix}.*")):  # the data, then the index
            tf.io.gfile.rename(path, self.prefix(step) + path.removeprefix(prefix), overwrite=True)
        return step

    def keep_only(self, steps: list[int]) -> None:
        """Removes other checkpoints, and the parts of any that was being written."""
        for step, name in reversed(self._files()):
            if step not in steps or _is_unfinished(name):
                tf.io.gfile.remove(os.path.join(self.directory, name))


def _is_unfinished(name: str) -> bool:
    """A temporary name of ours, or of TensorFlow's."""
    return ".tmp" in name or ".tempstate" in name
