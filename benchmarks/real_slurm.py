"""launch/slurm.py on a real Slurm: python -m benchmarks.real_slurm

It needs Debian's slurm-wlm, munge and iproute2, and must run as root. It starts a cluster of three
nodes on the loopback of a network namespace of its own, which nothing else can reach. A job of a
chief, a worker and an evaluator runs once unbroken. Another meets its time limit, is then
preempted, and must end with the same weights. Exits 1 if it does not.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from zoo.base import runtime

_ROOT = Path(__file__).resolve().parents[1]
_NODES = ("127.0.0.2", "127.0.0.3", "127.0.0.4")  # named so, since a task's host must resolve
_STEPS = 9000
_LONGEST_SECONDS = 600
_CONFIG = """
ClusterName=zoo
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd-%n.log
ProctrackType=proctrack/linuxproc
SelectType=select/linear
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
PartitionName=low Nodes=ALL Default=YES PriorityTier=1 GraceTime=60
PartitionName=high Nodes=ALL PriorityTier=2 PreemptMode=OFF
"""


def _output(*command: Any) -> str:
    return subprocess.check_output(list(map(str, command)), text=True)


def _wait_until(holds: Callable[[], Any], what: str) -> None:
    deadline = time.monotonic() + _LONGEST_SECONDS
    while not holds():
        if time.monotonic() > deadline:
            sys.exit(f"waited in vain until {what}")
        time.sleep(0.5)
    print(f"{time.strftime('%X')} {what}", flush=True)


@contextlib.contextmanager
def cluster(folder: Path) -> Iterator[None]:
    """Slurm's commands reach it, and no other, for as long as it lasts."""
    _output("ip", "link", "set", "lo", "up")
    _output("ip", "address", "add", f"{_NODES[0]}/8", "dev", "lo")  # or IPv4 counts as absent
    nodes = [f"NodeName={node} NodeAddr={node} Port={7000 + n}\n" for n, node in enumerate(_NODES)]
    config = "".join(nodes) + _CONFIG.format(folder=folder)
    (folder / "slurm.conf").write_text(config)
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    _output("mungekey", f"--keyfile={folder}/munge.key")
    files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    commands = [
        ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files],
        ["slurmctld", "-D"],
        *(["slurmd", "-D", "-N", node] for node in _NODES),
    ]
    with contextlib.ExitStack() as stack:
        log = stack.enter_context((folder / "daemons.log").open("w"))
        for command in commands:
            daemon = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(daemon.terminate)
            time.sleep(1)
        stack.callback(subprocess.run, ["scancel", "--full", "--signal=KILL", "--user=root"])
        _wait_until(lambda: "3 idle" in _output("sinfo", "-h", "-o%D %T"), "the nodes are up")
        yield


class Job:
    def __init__(self, run: Path, *options: str) -> None:
        self.run = run
        flags = ["--model=mnist_cnn", "--hparams_set=tiny", "--data=sample:digits"]
        flags += [f"--train_steps={_STEPS}", "--eval_every=500", f"--model_dir={run}"]
        launcher = [sys.executable, _ROOT / "launch/slurm.py", "--workers=1", "--evaluator"]
        sbatch = [f"--sbatch={option}" for option in (f"--chdir={run.parent}", *options)]
        self.id = _output(*launcher, *sbatch, "--", *flags).split()[-1]

    def field(self, name: str) -> str:
        return str(re.findall(rf"\b{name}=(\S+)", _output("scontrol", "show", "job", self.id))[0])

    def log(self) -> str:
        path = self.run.parent / f"slurm-{self.id}-0.log"
        return path.read_text() if path.exists() else ""

    def wait_until(self, holds: Callable[[], Any], what: str) -> None:
        def has_come() -> bool:
            state = self.field("JobState")
            if not holds() and state in (
                "COMPLETED",
                "FAILED",
                "TIMEOUT",
                "CANCELLED",
                "PREEMPTED",
            ):
                sys.exit(f"the job was {state} before {what}:\n{self.log()}")
            if state == "PENDING" and self.field("Reason") == "BeginTime":
                # A requeued job would wait for two minutes.
                subprocess.run(["scontrol", "update", f"job={self.id}", "StartTime=now"])
            return bool(holds())

        _wait_until(has_come, what)

    def weights(self) -> dict[str, np.ndarray]:
        import tensorflow as tf

        self.wait_until(lambda: self.field("JobState") == "COMPLETED", f"job {self.id} is complete")
        reader = tf.train.load_checkpoint(f"{self.run}/model.ckpt-{_STEPS}")
        return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def interrupted(run: Path) -> Job:
    job = Job(run, "--time=60")

    def trains(starts: int) -> bool:
        """Whether it has saved a checkpoint since it started for that time."""
        return (
            len(lives := job.log().split("This is chief-0.")) > starts and "accuracy" in lives[-1]
        )

    job.wait_until(lambda: trains(1), "it trains")
    _output("scontrol", "update", f"job={job.id}", "TimeLimit=2")
    job.wait_until(lambda: job.field("Restarts") == "1", "it is requeued near its time limit")
    _output("scontrol", "update", f"job={job.id}", "TimeLimit=60")
    job.wait_until(lambda: trains(2), "it has resumed")
    _output("sbatch", "--partition=high", "--nodes=3", "--output=/dev/null", "--wrap=sleep 3")
    job.wait_until(lambda: job.field("Restarts") == "2", "it is requeued on preemption")
    return job


def main() -> int:
    if os.geteuid() or not all(map(shutil.which, ("slurmctld", "slurmd", "munged", "ip"))):
        sys.exit("error: this needs root, and apt-get install slurm-wlm munge iproute2")
    if os.readlink("/proc/self/ns/net") == os.readlink(f"/proc/{os.getppid()}/ns/net"):
        os.execvp("unshare", ["unshare", "--net", sys.executable, "-m", "benchmarks.real_slurm"])
    runtime.import_tensorflow()
    print(_output("slurmctld", "-V"), end="")
    with tempfile.TemporaryDirectory() as name, cluster(folder := Path(name)):
        expected = Job(folder / "unbroken").weights()
        job = interrupted(folder / "interrupted")
        found = job.weights()
        stops = re.findall(r"^Resuming .* from step ([\d,]+)", job.log(), re.MULTILINE)
    differing = [name for name in expected if not np.array_equal(expected[name], found[name])]
    print(f"It resumed from steps {stops}. Of {len(expected)} variables, {len(differing)} differ.")
    return int(bool(differing) or len(stops) != 2)


if __name__ == "__main__":
    sys.exit(main())
