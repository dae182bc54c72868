#!/usr/bin/env python3
"""Creates a Cloud TPU VM, installs this checkout on it, trains, and deletes it whatever happens."""

import argparse
import configparser
import secrets
import shlex
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from types import FrameType

import job

_ROOT = Path(__file__).resolve().parents[1]
_ARCHIVE = "estimator-zoo.tar.gz"
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def requirements() -> list[str]:
    """Ours, but for TensorFlow: an exact pin would make pip replace the runtime's TPU build."""
    setup = configparser.ConfigParser()
    setup.read(_ROOT / "setup.cfg", encoding="utf-8")
    listed = setup["options"]["install_requires"].splitlines()
    others = [x for x in listed if x and not x.startswith("tensorflow[")]
    return ["tensorflow==2.15.*", *others]


def pack(archive: Path) -> None:
    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        for package in ("zoo", "input_fns", "hooks"):
            tar.add(_ROOT / package, package, filter=lambda f: None if ".pyc" in f.name else f)


class Tpu:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        # A name of its own, so that deleting it can never hit someone else's.
        self.name = f"zoo-{secrets.token_hex(4)}"

    def _gcloud(self, verb: str, *words: str) -> list[str]:
        project = [f"--project={self._options.project}"] if self._options.project else []
        place = [f"--zone={self._options.zone}", *project]
        return ["gcloud", "compute", "tpus", "tpu-vm", verb, *words, *place, "--quiet"]

    def steps(self, archive: str) -> list[list[str]]:
        options = self._options
        kind = [f"--accelerator-type={options.accelerator_type}", f"--version={options.version}"]
        kind += ["--spot"] if options.spot else []
        pip = ["python3", "-m", "pip", "install", "--quiet", "--user", *requirements()]
        # gcloud runs a command again if the connection drops; the lock keeps that to one trainer.
        train = ["flock", "zoo.lock", "python3", *job.TRAIN, "--strategy=tpu", *options.flags]
        remote = [
            f"tar -xzf {_ARCHIVE} && {shlex.join(pip)}",
            f"TPU_NAME=local {shlex.join(train)}",
        ]
        return [
            self._gcloud("create", self.name, *kind),
            self._gcloud("scp", archive, f"{self.name}:{_ARCHIVE}", "--worker=0"),
            *(self._gcloud("ssh", self.name, "--worker=0", f"--command={x}") for x in remote),
        ]

    def deletion(self) -> list[str]:
        return self._gcloud("delete", self.name)

    def train(self, archive: str) -> int:
        for command in self.steps(archive):
            if code := subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
                return job.exit_status(code)
        return 0

    def was_preempted(self) -> bool:
        command = self._gcloud("describe", self.name, "--format=value(state)")
        return subprocess.run(command, capture_output=True).stdout.strip() == b"PREEMPTED"

    def delete(self) -> None:
        """It costs money until it is gone, so neither a signal nor a lost terminal stops this."""
        before = {number: signal.signal(number, signal.SIG_IGN) for number in _SIGNALS}
        job.say(f"Deleting {self.name}.")
        result = subprocess.run(self.deletion(), capture_output=True, start_new_session=True)
        for number, handler in before.items():
            signal.signal(number, handler)
        if result.returncode and b"NOT_FOUND" not in result.stderr:
            job.fail(f"{self.name} may still be billed; run: {shlex.join(self.deletion())}", 1)


def _leave(number: int, frame: FrameType | None) -> None:
    sys.exit(128 + number)


def main() -> int:
    parser = job.Parser(__doc__)
    parser.add_argument("--zone", required=True)
    parser.add_argument("--project", help="Default: gcloud's.")
    parser.add_argument("--accelerator-type", default="v3-8", help="Default: %(default)s.")
    parser.add_argument("--version", default="tpu-vm-tf-2.15.0-se", help="Default: %(default)s.")
    parser.add_argument("--spot", action="store_true", help="Use a preemptible TPU.")
    parser.add_restarts()
    options = parser.read()
    if not options.version.startswith("tpu-vm-tf-2.15."):
        parser.error("TPUEstimator needs TensorFlow 2.15; --version must be a tpu-vm-tf-2.15.*")
    if "-pod" in options.version:
        parser.error("a pod's hosts would need a shared data cache; use a TPU with one host")
    job.require_lasting_model_dir(options.flags, "gs://")
    if options.dry_run:
        tpu = Tpu(options)
        print(*map(shlex.join, [*tpu.steps(_ARCHIVE), tpu.deletion()]), sep="\n")
        return 0
    job.require("gcloud")
    for number in _SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, _leave)
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, _ARCHIVE)
        pack(archive)
        for _ in range(options.restarts + 1):
            tpu = Tpu(options)
            try:
                status = tpu.train(str(archive))
                if status == 0 or not tpu.was_preempted():
                    return status
                job.say(f"{tpu.name} was preempted.")
            finally:
                tpu.delete()
    job.say("error: preempted more often than --restarts allows; the same command goes on")
    return status


if __name__ == "__main__":
    sys.exit(main())
