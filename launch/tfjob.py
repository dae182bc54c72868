#!/usr/bin/env python3
"""Submits training to Kubernetes as a TFJob, in an image built from launch/Dockerfile."""

import argparse
import re
import shlex
import sys
from typing import Any

import job

_ROLES = {"chief": "Chief", "worker": "Worker", "ps": "PS", "evaluator": "Evaluator"}
_USER = 1000  # as in the Dockerfile
_WORKING_DIR = "/runs"
_LONGEST_NAME = 63 - len("-evaluator-0")  # each pod gets a Service, named by a DNS label


def pod(options: argparse.Namespace, role: str) -> dict[str, Any]:
    limits = {"memory": options.memory}
    if options.gpus and role in ("chief", "worker"):
        limits["nvidia.com/gpu"] = str(options.gpus)
    container: dict[str, Any] = {
        "name": "tensorflow",
        "image": options.image,
        # Kubernetes expands $(NAME), and reads $$ as $.
        "args": [flag.replace("$", "$$") for flag in options.flags],
        "ports": [{"name": "tfjob-port", "containerPort": 2222, "protocol": "TCP"}],
        "resources": {"requests": {"cpu": options.cpus}, "limits": limits},
        "securityContext": {"allowPrivilegeEscalation": False},
    }
    if options.search:
        container["command"] = ["tini", "--", "python", "-m", "zoo"]
    spec = {
        "containers": [container],
        "terminationGracePeriodSeconds": 120,
        "securityContext": {"runAsNonRoot": True, "runAsUser": _USER, "fsGroup": _USER},
    }
    if options.service_account:
        spec["serviceAccountName"] = options.service_account
    if options.claim:
        container["workingDir"] = _WORKING_DIR
        container["volumeMounts"] = [{"name": "runs", "mountPath": _WORKING_DIR}]
        spec["volumes"] = [{"name": "runs", "persistentVolumeClaim": {"claimName": options.claim}}]
    # A sidecar never exits, so the job would never end.
    return {"metadata": {"annotations": {"sidecar.istio.io/inject": "false"}}, "spec": spec}


def manifest(options: argparse.Namespace) -> dict[str, Any]:
    # Not the ExitCode policy: it fails the job when a preempted worker's peers exit with an error.
    replicas = {
        _ROLES[role]: {"replicas": n, "restartPolicy": "OnFailure", "template": pod(options, role)}
        for role, n in job.role_sizes(options).items()
        if n
    }
    # The operator adds up every pod's restarts, and fails the job on reaching the limit.
    limit = options.restarts * len(job.tasks(options)) + 1
    return {
        "apiVersion": "kubeflow.org/v1",
        "kind": "TFJob",
        "metadata": {"name": options.name},
        "spec": {
            "runPolicy": {"backoffLimit": limit, "cleanPodPolicy": "Running"},
            "tfReplicaSpecs": replicas,
        },
    }


def main() -> int:
    parser = job.Parser(__doc__)
    parser.add_argument("--image", required=True, help="Built from launch/Dockerfile, and pushed.")
    parser.add_argument("--name", default="zoo", help="Default: %(default)s.")
    parser.add_argument("--namespace", help="Default: kubectl's.")
    parser.add_argument("--claim", help="A PersistentVolumeClaim, to be the working directory.")
    parser.add_argument("--service-account", help="Default: the namespace's.")
    parser.add_argument("--cpus", default="2", help="For each pod. Default: %(default)s.")
    parser.add_argument("--memory", default="8Gi", help="For each pod. Default: %(default)s.")
    parser.add_argument("--gpus", type=job.count(16), default=0, help="For each trainer.")
    parser.add_roles()
    parser.add_restarts()
    options = parser.read()
    if len(options.name) > _LONGEST_NAME or not re.fullmatch(r"[a-z](-*[a-z0-9])*", options.name):
        parser.error(
            f"--name must be up to {_LONGEST_NAME} lower-case letters, digits and inner hyphens, "
            "beginning with a letter"
        )
    if not options.claim:
        job.require_lasting_model_dir(options.flags, "gs://", advice=", or give a --claim")
    command = ["kubectl", "create", "--filename=-"]
    if options.namespace:
        command.append(f"--namespace={options.namespace}")
    text = job.document(manifest(options))
    if options.dry_run:
        job.say(f"With this on stdin: {shlex.join(command)}")
        print(text, end="")
        return 0
    return job.submit(command, text)


if __name__ == "__main__":
    sys.exit(main())
