"""Clears a run folder of what a killed process was writing."""

import re

import psutil
import tensorflow as tf

from input_fns import scratch
from zoo.storage.checkpoints import Checkpoints
from zoo.storage.folder import BEST, EXPORTS, RunFolder

_TRAINERS = re.compile(
    r"((assessment|config|folds|metrics|mistakes|workers)\.json|checkpoint)\.tmp"
    r"|model\.ckpt-unfinished\..*"
)
_ANYONES = re.compile(r"\.rewriting-(\d{1,9})\.tmp")  # with the writer's process id


def clear(folder: RunFolder) -> None:
    """Only the run's trainer may call this."""
    scratch.sweep(folder.path(EXPORTS))
    for checkpoints in map(Checkpoints, (folder.root, folder.path(BEST))):
        checkpoints.keep_only(checkpoints.steps())
    for inner in filter(folder.has, ("", "eval", "profile")):
        for name in tf.io.gfile.listdir(folder.path(inner)):
            written = _ANYONES.fullmatch(name)
            if _TRAINERS.fullmatch(name) or (written and not psutil.pid_exists(int(written[1]))):
                tf.io.gfile.remove(folder.path(inner, name))
