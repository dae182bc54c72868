"""Names the devices that a run gets, and says why if a machine's NVIDIA GPU is not among them."""

import ctypes
import glob
import importlib.util
import logging
import os
import pathlib

import tensorflow as tf

_NVIDIA, _DISPLAY = "0x10de", "0x03"  # PCI's vendor, and the start of its class
_PCI = "/sys/bus/pci/devices"
_SIGNS = ("/dev/nvidia[0-9]*", "/usr/lib/wsl/lib/libcuda.so.1")
_DRIVER = "libcuda.so.1"
_GKE_DRIVERS = "/usr/local/nvidia/lib64"
_NO_DEVICE = 100  # what cuInit returns

_log = logging.getLogger(__name__)


def announce() -> None:
    gpus = tf.config.list_physical_devices("GPU")
    names = [
        tf.config.experimental.get_device_details(gpu).get("device_name", "GPU") for gpu in gpus
    ]
    if names:
        _log.info("Using %s.", ", ".join(f"GPU {n} ({name})" for n, name in enumerate(names)))
    elif not _has_nvidia_card():
        _log.info("Using the CPU.")
    elif os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        _log.info("Using the CPU, since CUDA_VISIBLE_DEVICES hides the GPU.")
    else:
        _log.warning("using the CPU, though this machine has an NVIDIA GPU: %s", _why_unused())


def _has_nvidia_card() -> bool:
    """With or without a driver."""
    cards = (path.parent for path in pathlib.Path(_PCI).glob("*/vendor"))
    kinds = (
        ((one / "vendor").read_text().strip(), (one / "class").read_text()[:4]) for one in cards
    )
    return any(map(glob.glob, _SIGNS)) or (_NVIDIA, _DISPLAY) in kinds


def _why_unused() -> str:
    install = "run pip install '.[gpu]' in your clone of Estimator Zoo"
    if not tf.test.is_built_with_cuda():
        return f"this TensorFlow was built without CUDA; uninstall it, and {install}"
    try:
        status = ctypes.CDLL(_DRIVER).cuInit(0)
    except OSError:
        if os.path.exists(os.path.join(_GKE_DRIVERS, _DRIVER)):
            return f"its driver is in {_GKE_DRIVERS}; add that to LD_LIBRARY_PATH"
        return "its driver cannot be loaded; install NVIDIA's, or start the container with --gpus"
    if status == _NO_DEVICE:
        return (
            "this process may not use it; check CUDA_VISIBLE_DEVICES, or ask the scheduler for one"
        )
    if status:
        return f"its driver fails with CUDA error {status}; see what nvidia-smi says"
    if not (importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.cudnn")):
        return f"CUDA's libraries are missing; {install}"
    return f"TensorFlow cannot load CUDA's libraries (--verbose names them); {install}"
