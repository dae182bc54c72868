"""Settings of the process that make training faster on a CPU. docs/benchmarks.md has the reasons.

The user's own environment variables win over each of them.
"""

import ctypes
import os
import platform
from collections.abc import Sequence

from zoo.kernels import build

# oneDNN compiles a kernel for each shape that it meets, and these models' shapes keep changing, or
# their products are too small to gain from it.
_FASTER_WITHOUT_ONEDNN = (
    "bert",
    "bert_mlm",
    "dnn_classifier",
    "gru_classifier",
    "lm",
    "swem",
    "tagger",
)

# From glibc's malloc.h.
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_MEBIBYTE = 1 << 20


def before_import(model: str, hparams: Sequence[str]) -> None:
    """`hparams` is their text, since parsing it takes the model, and so TensorFlow."""
    build.start()  # the first time, compiling then takes the other core during the import
    if model in _FASTER_WITHOUT_ONEDNN and not any("bfloat16" in text for text in hparams):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")


def keep_freed_memory() -> None:
    """Otherwise glibc hands each step's tensors back to the kernel, which zeroes them anew."""
    if platform.libc_ver()[0] != "glibc" or any(name.startswith("MALLOC_") for name in os.environ):
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_MMAP_THRESHOLD, 32 * _MEBIBYTE)
    mallopt(_TRIM_THRESHOLD, 256 * _MEBIBYTE)
    mallopt(_TOP_PAD, 64 * _MEBIBYTE)
