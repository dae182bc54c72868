"""With made-up hardware, since no test can count on a GPU."""

import logging
import os
import types

import pytest
import tensorflow as tf

from zoo.run import gpus


@pytest.fixture
def said(tmp_path, monkeypatch, caplog):
    for name, text in {"vendor": "0x10de\n", "class": "0x030200\n"}.items():
        (tmp_path / "card").mkdir(exist_ok=True)
        (tmp_path / "card" / name).write_text(text)
    for name, value in {"_PCI": tmp_path, "_GKE_DRIVERS": tmp_path, "_SIGNS": ()}.items():
        monkeypatch.setattr(gpus, name, value)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def said(*, found=(), has_cuda=True, driver=0, has_libraries=False):
        def load(name):
            if driver is None:
                raise OSError(name)
            return types.SimpleNamespace(cuInit=lambda _: driver)

        with monkeypatch.context() as patch, caplog.at_level(logging.INFO, "zoo"):
            patch.setattr(tf.config, "list_physical_devices", lambda _: found)
            patch.setattr(tf.config.experimental, "get_device_details", lambda gpu: gpu)
            patch.setattr(tf.test, "is_built_with_cuda", lambda: has_cuda)
            patch.setattr(gpus.ctypes, "CDLL", load)
            patch.setattr(gpus.importlib.util, "find_spec", lambda _: has_libraries)
            gpus.announce()
        return caplog.messages[-1]

    return said


@pytest.mark.parametrize(
    ("machine", "words"),
    [
        ({"found": [{"device_name": "Tesla T4"}, {}]}, "Using GPU 0 (Tesla T4), GPU 1 (GPU)."),
        ({"has_cuda": False}, "built without CUDA"),
        ({"driver": None}, "its driver cannot be loaded"),
        ({"driver": 100}, "ask the scheduler"),
        ({"driver": 803}, "CUDA error 803"),
        ({}, "libraries are missing; run pip install '.[gpu]'"),
        ({"has_libraries": True}, "--verbose names them"),
    ],
)
def test_a_gpu_is_named_or_else_the_reason_why_it_is_not_used(said, machine, words):
    assert words in said(**machine)


def test_a_driver_off_the_path_a_hidden_gpu_and_no_gpu_are_told_apart(said, tmp_path, monkeypatch):
    (tmp_path / "libcuda.so.1").touch()
    assert "add that to LD_LIBRARY_PATH" in said(driver=None)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert said() == "Using the CPU, since CUDA_VISIBLE_DEVICES hides the GPU."
    (tmp_path / "card" / "class").write_text("0x040300\n")  # a sound chip
    assert said() == "Using the CPU."


def test_tensorflow_is_told_to_take_gpu_memory_as_it_needs_it():
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"
