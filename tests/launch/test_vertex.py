import json
import subprocess
import sys

import yaml

from tests.launch.stand_ins import AWKWARD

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


def test_dollars_arrive_whether_or_not_vertex_expands_them(machine):
    text = machine.run(*LAUNCH, "--dry-run").stdout
    assert "$" not in text
    container = yaml.safe_load(text)["workerPoolSpecs"][0]["containerSpec"]
    command = [sys.executable, *container["command"][3:], *container["args"]]
    subprocess.run(command, cwd=machine.folder, env=machine.env, check=True)
    assert machine.trainers()[0]["flags"] == AWKWARD
