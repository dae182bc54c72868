import json
import subprocess
import sys

import pytest
import yaml

from tests.launch.stand_ins import AWKWARD, finish, wait_until
from zoo.distribution import ending
from zoo.distribution.cluster import Member

LAUNCH = ("vertex.py", "--image=image", "--region=somewhere")


def test_gcloud_gets_the_dry_runs_file_with_each_pool_in_its_place(machine):
    machine.install("gcloud", "note(config=open(option('--config'), encoding='utf-8').read())")
    flags = [flag for flag in AWKWARD if "$" not in flag]
    options = (*LAUNCH, "--ps=2", "--gpus=1", "--spot")
    dry = machine.run(*options, "--dry-run", flags=flags)
    assert machine.run(*options, flags=flags).returncode == 0
    (call,) = machine.calls("gcloud")
    spec = yaml.safe_load(call["config"])
    assert spec == json.loads(dry.stdout)
    chief, workers, servers = spec["workerPoolSpecs"]
    assert (chief["replicaCount"], workers, servers["replicaCount"]) == (1, {}, 2)
    assert chief["containerSpec"]["args"] == servers["containerSpec"]["args"] == flags
    assert "acceleratorType" in chief["machineSpec"].keys() - servers["machineSpec"].keys()
    assert spec["scheduling"] == {"restartJobOnWorkerRestart": True, "strategy": "SPOT"}


def start_container(machine, *options):
    text = machine.run(*LAUNCH, *options, "--dry-run").stdout
    assert "$" not in text
    container = yaml.safe_load(text)["workerPoolSpecs"][0]["containerSpec"]
    command = [sys.executable, *container["command"][3:], *container["args"]]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=machine.folder, env=machine.env, **pipes)


def test_the_container_of_a_search_runs_zoo_search(machine):
    assert finish(start_container(machine, "--search")).returncode == 0
    assert machine.trainers()[0]["flags"] == ["search", *AWKWARD]


def test_dollars_arrive_whether_or_not_vertex_expands_them(machine):
    assert finish(start_container(machine)).returncode == 0
    assert machine.trainers()[0]["flags"] == AWKWARD


@pytest.mark.parametrize(
    ("action", "status"),
    [
        (f"error: {ending.loss_of(Member('worker-0'))['error']}", 134),
        ("error: train.csv: no such file", 1),
        (143, 134),
        (2, 2),
        ("killed", 134),
    ],
)
def test_only_what_another_start_can_mend_gets_a_status_that_vertex_retries(
    machine, action, status
):
    machine.plan(chief=[action])
    result = finish(start_container(machine))
    assert result.returncode == status
    assert result.stderr == (f"{action}\n" if "error" in str(action) else "")


def test_a_preempted_container_saves_and_is_retried(machine):
    machine.plan(chief=["wait"])
    container = start_container(machine)
    wait_until(machine.trainers)
    container.terminate()
    assert (finish(container).returncode, machine.stopped_roles()) == (134, ["chief"])
