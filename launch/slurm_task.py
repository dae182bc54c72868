"""What srun starts on each node: slurm_task.py chief-0,worker-0,... TRAINING_FLAGS

TensorFlow's own Slurm resolver names no chief and needs GPUs, so this builds TF_CONFIG.
"""

import os
import signal
import subprocess
import sys

import job

_PORTS = range(20000, 30000)  # below those that Linux gives to outgoing connections


def addresses(tasks: list[job.Task]) -> dict[job.Task, str]:
    command = ["scontrol", "show", "hostnames", os.environ["SLURM_JOB_NODELIST"]]
    hosts = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.split()
    if len(hosts) != len(tasks):
        job.fail(f"Slurm gave {len(hosts)} nodes for {len(tasks)} tasks; leave --nodes to slurm.py")
    first = 16 * int(os.environ["SLURM_JOB_ID"])  # jobs that share a node get different ports
    ports = [_PORTS[(first + rank) % len(_PORTS)] for rank in range(len(tasks))]
    return {task: f"{host}:{port}" for task, host, port in zip(tasks, hosts, ports, strict=True)}


def main() -> int:
    names = [name.split("-") for name in sys.argv[1].split(",")]
    tasks = [job.Task(role, int(number)) for role, number in names]
    task = tasks[int(os.environ["SLURM_PROCID"])]
    os.environ.pop("TF_CONFIG", None)
    if len(tasks) > 1:
        os.environ["TF_CONFIG"] = job.tf_config(addresses(tasks), task)
    job.say(f"This is {task}.")
    command = [sys.executable, *job.arguments(sys.argv[2:])]
    if task == job.CHIEF:
        os.execv(sys.executable, command)

    trainer = subprocess.Popen(command)
    signal.signal(signal.SIGTERM, lambda *_: trainer.terminate())
    status = job.exit_status(trainer.wait())
    # srun kills every task once one fails, and a stopped job's chief may still be saving.
    return 0 if status == 128 + signal.SIGTERM else status


if __name__ == "__main__":
    sys.exit(main())
