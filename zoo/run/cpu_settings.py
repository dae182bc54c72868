"""Settings of the process that make training faster on a CPU.

docs/benchmarks.md and docs/kernels.md have the reasons. The user's own environment variables win.
"""

import ctypes
import os
import platform

from zoo import models
from zoo.base.runtime import usable_cores
from zoo.kernels import build

_OWN_POOLS = "TF_OVERRIDE_GLOBAL_THREADPOOL"  # or a process's first session sizes every other's
_FEW_CORES = 4

# From glibc's malloc.h.
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_MEBIBYTE = 1 << 20


def before_import(model: str) -> None:
    build.start()  # the first time, compiling then takes the other core during the import
    # Such a model spends its steps in zoo.kernels, or in ops whose shapes keep changing.
    if not models.has_convolutions(model):
        os.environ.setdefault(_OWN_POOLS, "true")
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")  # it compiles for every shape


def threads_beside_kernels(model: str) -> dict[str, int]:
    """For the `ConfigProto` of a session that trains on one device, through zoo.kernels.

    They share their work among the cores themselves, so TensorFlow's threads would only compete.
    """
    if models.has_parallel_ops(model) or "TF_NUM_INTEROP_THREADS" in os.environ:
        return {}
    threads = {"inter_op_parallelism_threads": -1}  # ops run in the caller's thread
    is_free = os.environ.get(_OWN_POOLS) == "true" and "TF_NUM_INTRAOP_THREADS" not in os.environ
    if is_free and not models.has_convolutions(model) and usable_cores() <= _FEW_CORES:
        threads["intra_op_parallelism_threads"] = 1
    return threads


def keep_freed_memory() -> None:
    """Otherwise glibc hands each step's tensors back to the kernel, which zeroes them anew."""
    release_freed_memory()  # of reading the data
    if platform.libc_ver()[0] != "glibc" or any(name.startswith("MALLOC_") for name in os.environ):
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_MMAP_THRESHOLD, 32 * _MEBIBYTE)
    mallopt(_TRIM_THRESHOLD, 2047 * _MEBIBYTE)  # the most that it takes
    mallopt(_TOP_PAD, 64 * _MEBIBYTE)


def release_freed_memory() -> None:
    """Training and evaluation free blocks that the other cannot reuse, so their peaks would add."""
    import pyarrow as pa

    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
