#!/usr/bin/env python3
"""Submits training to Slurm, one task on each node. It resumes after preemption or a time limit."""

import shlex
import sys
from pathlib import Path

import job

_HERE = Path(__file__).resolve().parent
_SECONDS_TO_SAVE = 120


def main() -> int:
    parser = job.Parser(__doc__)
    parser.add_roles()
    parser.add_restarts()
    parser.add_argument(
        "--sbatch",
        action="append",
        default=[],
        metavar="OPTION",
        help="An option for sbatch, as in --sbatch=--time=4:00:00. It may repeat.",
    )
    parser.add_argument("--python", default=sys.executable, help="Default: this Python.")
    options = parser.read()
    for option in options.sbatch:
        if not option.startswith("-"):
            parser.error(f"--sbatch={option} is not an option; write --sbatch=--name=value")
    tasks = job.tasks(options)
    command = [
        *("sbatch", "--job-name=zoo", f"--signal=B:USR1@{_SECONDS_TO_SAVE}", *options.sbatch),
        *(f"--nodes={len(tasks)}", "--ntasks-per-node=1", "--requeue", "--open-mode=append"),
        *(str(_HERE / "slurm_job.sh"), str(options.restarts)),
        *(options.python, str(_HERE / "slurm_task.py"), ",".join(map(str, tasks)), *options.flags),
    ]
    if options.dry_run:
        print(shlex.join(command))
        return 0
    return job.submit(command)


if __name__ == "__main__":
    sys.exit(main())
