import logging

import numpy as np
import pytest
import tensorflow as tf

from tests import damage
from tests.commands import assert_identical, checkpoint, finish, start, train_without_export, zoo
from zoo.kernels import build, library

FLAGS = {
    "model": "tagger",
    "hparams": "units=[75],batch_size=64,optimizer=momentum,learning_rate=0.1",
    "train_steps": 4,
}


@pytest.fixture(scope="module")
def usual(kernels, tmp_path_factory):
    folder = tmp_path_factory.mktemp("usual")
    zoo("train", **FLAGS, model_dir=folder)
    return checkpoint(folder, 4)


@pytest.fixture
def first_use(monkeypatch, tmp_path):
    """As on a machine that has not compiled the kernels yet."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    monkeypatch.delenv("ZOO_KERNELS", raising=False)
    monkeypatch.setattr(build, "processor_flags", lambda: "flags: avx2 fma")
    monkeypatch.setattr(build, "start", build.start.__wrapped__)
    return library.ops.__wrapped__


def assert_alike(one, other):
    """A checkpoint does not say which way it was trained, apart from the rounding."""
    assert one.keys() == other.keys()
    for name in one:
        np.testing.assert_allclose(one[name], other[name], atol=2e-5, err_msg=name)


@pytest.mark.xdist_group("kernels")
@pytest.mark.slow
def test_the_number_of_threads_changes_no_bit(usual, tmp_path):
    env = {"TF_NUM_INTRAOP_THREADS": "1"}
    result = finish(start("train", **FLAGS, model_dir=tmp_path, env=env))
    assert result.status == 0, result.err
    assert_identical(checkpoint(tmp_path, 4), usual)


@pytest.mark.xdist_group("kernels")
@pytest.mark.slow
def test_without_a_compiler_it_says_so_once_and_trains_alike(usual, tmp_path):
    env = {"CXX": "no-such-compiler"}
    result = finish(start("train", **FLAGS, model_dir=tmp_path, env=env))
    assert result.status == 0, result.err
    (line,) = [line for line in result.err.splitlines() if "fused kernels" in line]
    assert "no-such-compiler was not found; install g++" in line
    assert_alike(checkpoint(tmp_path, 4), usual)


@pytest.mark.parametrize(
    ("variable", "value", "reason"),
    [
        ("CXX", "false --flag", "false failed"),
        ("CXX", "'unclosed", "was not found"),
        ("XDG_CACHE_HOME", "/dev/null", "set XDG_CACHE_HOME"),
    ],
)
def test_a_build_that_fails_is_one_warning(variable, value, reason, first_use, monkeypatch, caplog):
    monkeypatch.setenv(variable, value)
    monkeypatch.setattr(logging.getLogger("zoo"), "propagate", True)
    assert first_use() is None
    (message,) = caplog.messages
    assert reason in message and "\n" not in message


@pytest.mark.parametrize("harm", [damage.flip, damage.cut, damage.empty])
def test_a_damaged_library_is_compiled_again_and_never_loaded(harm, first_use, monkeypatch):
    monkeypatch.setenv("CXX", "true")
    monkeypatch.setattr(build, "_run", lambda _, __, output, *___: output.write_bytes(b"ELF" * 99))
    path = build.start().result()
    whole = path.read_bytes()
    harm(path)
    assert build.start().result().read_bytes() == whole
    monkeypatch.delattr(build, "_run")
    assert build.start().result() == path


def test_turned_off_they_are_neither_built_nor_loaded(first_use, monkeypatch, tmp_path):
    monkeypatch.setenv("ZOO_KERNELS", "0")
    assert first_use() is None
    assert not list(tmp_path.iterdir())


def test_a_graph_has_none_unless_it_allows_them():
    with tf.Graph().as_default():
        assert not library.suit(tf.zeros([]))


def test_a_graph_that_allows_them_uses_them_for_float32_only(kernels):
    with tf.Graph().as_default():
        library.allow()
        assert library.suit(tf.zeros([])) and not library.suit(tf.zeros([], tf.bfloat16))


def test_where_bfloat16_is_no_faster_a_run_says_so_and_is_one_of_float32(tmp_path, monkeypatch):
    monkeypatch.setattr(library, "gain_from_bfloat16", lambda: False)
    for precision in ("float32", "bfloat16"):
        flags = {"hparams": f"precision={precision}", "model_dir": tmp_path / precision}
        printed = train_without_export(
            model="dnn_classifier", data="sample:wine", train_steps=3, **flags
        ).err
        assert ("trains in float32" in printed) == (precision == "bfloat16")
    assert_identical(*(checkpoint(tmp_path / one, 3) for one in ("float32", "bfloat16")))
