import os

import pytest

from zoo.kernels import build
from zoo.run import cpu_settings


@pytest.fixture(autouse=True)
def build_has_seen_the_real_environment():
    build.start().exception()


@pytest.mark.parametrize(
    ("model", "users_own", "expected"),
    [
        ("tagger", None, "0"),
        ("tagger", "1", "1"),
        ("mnist_cnn", None, None),
        ("a_users_model", None, None),
    ],
)
def test_onednn_is_switched_off_only_where_it_is_known_to_lose(
    model, users_own, expected, monkeypatch
):
    monkeypatch.setattr(os, "environ", {"TF_ENABLE_ONEDNN_OPTS": users_own} if users_own else {})
    cpu_settings.before_import(model)
    assert os.environ.get("TF_ENABLE_ONEDNN_OPTS") == expected


@pytest.mark.parametrize(
    ("model", "cores", "users_own", "expected"),
    [
        ("lm", 2, None, ["inter", "intra"]),
        ("lm", 16, None, ["inter"]),
        ("lm", 2, "TF_NUM_INTRAOP_THREADS", ["inter"]),
        ("lm", 2, "TF_NUM_INTEROP_THREADS", []),
        ("mnist_cnn", 2, None, ["inter"]),
        ("infogan", 2, None, []),
        ("a_users_model", 2, None, []),
    ],
)
def test_tensorflows_threads_give_way_only_where_the_kernels_do_the_work(
    model, cores, users_own, expected, monkeypatch
):
    monkeypatch.setattr(os, "environ", {users_own: "3"} if users_own else {})
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(cores)), raising=False)
    cpu_settings.before_import(model)
    assert [name[:5] for name in cpu_settings.threads_beside_kernels(model)] == expected
