#!/usr/bin/env python3
"""Submits training to Vertex AI as a custom job, in an image built from launch/Dockerfile."""

import argparse
import json
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any

import job


def container(image: str, flags: list[str]) -> dict[str, Any]:
    if any("$" in flag for flag in flags):
        # Vertex AI expands $(NAME) in some fields and does not say whether it does here, so neither
        # $ nor $$ is safe. This way it sees no $ at all.
        flags = [json.dumps(flags).replace("$", "\\u0024")]
    task = Path(__file__).with_name("vertex_task.py").read_text("utf-8")
    return {"imageUri": image, "command": ["tini", "--", "python", "-c", task], "args": flags}


def pool(options: argparse.Namespace, role: str, size: int) -> dict[str, Any]:
    machine: dict[str, Any] = {"machineType": options.machine_type}
    if options.gpus and role in ("chief", "worker"):
        machine |= {"acceleratorType": options.gpu_type, "acceleratorCount": options.gpus}
    return {
        "machineSpec": machine,
        "replicaCount": size,
        "containerSpec": container(options.image, options.flags),
    }


def job_spec(options: argparse.Namespace) -> dict[str, Any]:
    # A pool's place gives its role: chief, workers, parameter servers, evaluator.
    pools = [pool(options, role, n) if n else {} for role, n in job.role_sizes(options).items()]
    while not pools[-1]:
        pools.pop()
    scheduling = {
        "restartJobOnWorkerRestart": True,
        "strategy": "SPOT" if options.spot else "STANDARD",
    }
    return {"workerPoolSpecs": pools, "scheduling": scheduling}


def command(options: argparse.Namespace, config: str) -> list[str]:
    optional = {"project": options.project, "service-account": options.service_account}
    return [
        *("gcloud", "ai", "custom-jobs", "create", f"--region={options.region}"),
        *(f"--display-name={options.name}", f"--config={config}"),
        *(f"--{name}={value}" for name, value in optional.items() if value),
    ]


def main() -> int:
    parser = job.Parser(__doc__)
    parser.add_argument("--image", required=True, help="Built from launch/Dockerfile, and pushed.")
    parser.add_argument("--region", required=True)
    parser.add_argument("--project", help="Default: gcloud's.")
    parser.add_argument("--service-account", help="Default: Vertex AI's.")
    parser.add_argument("--name", default="zoo", help="The job's display name.")
    parser.add_argument("--machine-type", default="n1-standard-8", help="Default: %(default)s.")
    parser.add_argument("--gpus", type=job.count(16), default=0, help="For each trainer.")
    parser.add_argument("--gpu-type", default="NVIDIA_TESLA_T4", help="Default: %(default)s.")
    parser.add_argument("--spot", action="store_true", help="Use preemptible machines.")
    parser.add_roles()
    options = parser.read()
    job.require_lasting_model_dir(options.flags, "gs://", "/gcs/")
    # A file, because gcloud's --args splits on commas.
    spec = job.document(job_spec(options))
    if options.dry_run:
        job.say(f"With this as job.yaml: {shlex.join(command(options, 'job.yaml'))}")
        print(spec, end="")
        return 0
    with tempfile.NamedTemporaryFile("w", suffix=".yaml", encoding="utf-8") as config:
        config.write(spec)
        config.flush()
        return job.submit(command(options, config.name))


if __name__ == "__main__":
    sys.exit(main())
