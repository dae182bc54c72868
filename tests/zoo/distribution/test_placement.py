import json

import pytest

from tests.commands import refusal
from zoo.distribution.cluster import parse
from zoo.distribution.placement import choose

# These are parsed, and never contacted.
A, B, C, D = (f"127.0.0.1:{port}" for port in range(2222, 2226))
WORKERS = {"chief": [A], "worker": [B, C]}
SERVERS = {**WORKERS, "ps": [D]}


def tf_config(cluster, job="chief", index=0):
    return json.dumps({"cluster": cluster, "task": {"type": job, "index": index}})


@pytest.mark.parametrize(
    ("strategy", "text", "gpus", "expected", "replicas"),
    [
        (None, None, 1, "single", 1),
        (None, "{}", 4, "mirrored", 4),
        ("single", None, 4, "single", 1),
        (None, tf_config({"master": [A]}, "master"), 0, "single", 1),
        (None, tf_config({"chief": [A], "worker": [], "evaluator": [B]}), 2, "mirrored", 2),
        (None, tf_config(WORKERS), 0, "multi_worker", 3),
        (None, tf_config(WORKERS, "evaluator"), 2, "multi_worker", 6),
        ("multi_worker", None, 2, "mirrored", 2),
        (None, tf_config(SERVERS, "ps"), 2, "parameter_server", 1),
    ],
)
def test_the_strategy_suits_the_cluster_and_the_devices(strategy, text, gpus, expected, replicas):
    placement = choose(strategy, None, None, text, gpus=gpus)
    assert (placement.strategy, placement.replicas) == (expected, replicas)


@pytest.mark.parametrize(
    "given",
    [
        tf_config(WORKERS, "worker", 1),
        tf_config({"master": [A], "worker": [B, C], "evaluator": [D]}, "worker", "1"),
        tf_config({"worker": [A, B, C]}, "worker", 2),
    ],
)
def test_every_spelling_of_a_cluster_gives_tensorflow_the_same_one(given):
    cluster = parse(given)
    assert cluster.tf_config() == json.loads(tf_config(WORKERS, "worker", 1))
    assert cluster.position == 2


@pytest.mark.parametrize(
    ("text", "flags", "cause"),
    [
        ("{'cluster': {}}", {}, "is not JSON"),
        ("[]", {}, "must be an object"),
        (json.dumps({"cluster": WORKERS}), {}, 'needs a "task"'),
        (tf_config({}, "ps"), {}, 'no "cluster"'),
        (tf_config({"chief": [A], "workers": [B]}), {}, "nearest is 'worker'"),
        (tf_config({"chief": A}), {}, "a list of addresses"),
        (tf_config({"chief": ["localhost"]}), {}, "not HOST:PORT"),
        (tf_config({"chief": [A], "master": [B]}), {}, "exactly one chief"),
        (tf_config({"ps": [A]}, "ps"), {}, "exactly one chief"),
        (tf_config({"chief": [A], "worker": [A]}), {}, "to two tasks"),
        (tf_config(WORKERS, "worker", 2), {}, "worker 2, and its cluster has 2"),
        (tf_config(WORKERS), {"strategy": "mirrored"}, "use --strategy=multi_worker"),
        (tf_config(WORKERS), {"cpu_replicas": 2}, "is for --strategy=mirrored"),
        (tf_config(SERVERS), {"hparams": "accumulate_steps=2"}, "accumulate_steps does not"),
        (tf_config(WORKERS), {"hparams": "batch_size=2"}, "raise it to 3"),
        ("", {"strategy": "parameter_server"}, "needs a TF_CONFIG"),
        ("", {"tpu": "cpu"}, "needs --strategy=tpu"),
        ("", {"strategy": "tpu", "tpu": "cpu", "model": "swem"}, "every shape is static"),
        ("", {"strategy": "tpu", "tpu": "cpu", "hparams": "augment=true"}, "augment=false"),
    ],
)
def test_what_cannot_work_is_refused_before_any_port_is_opened(text, flags, cause, monkeypatch):
    monkeypatch.setenv("TF_CONFIG", text)
    monkeypatch.setattr("zoo.distribution.network.start_server", pytest.fail)
    assert cause in refusal("train", **{"model": "mnist_cnn", **flags})
