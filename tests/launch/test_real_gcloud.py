"""Asks the real gcloud only for its help, with no account, no settings and no network."""

import os
import re
import shutil
import subprocess

import pytest

from tests.launch.stand_ins import AWKWARD

OFFLINE = {
    "CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK": "true",
    "CLOUDSDK_CORE_DISABLE_USAGE_REPORTING": "true",
    "CLOUDSDK_CORE_CHECK_GCE_METADATA": "false",
    "CLOUDSDK_SURVEY_DISABLE_PROMPTS": "true",
    "PAGER": "cat",
}


def help_of(command, home):
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "CLOUDSDK_CONFIG": str(home), **OFFLINE}
    output = subprocess.check_output(["gcloud", *command, "--help"], env=env, text=True)
    return re.sub(r"\x1b\[[0-9;]*m", "", output)


@pytest.mark.skipif(not shutil.which("gcloud"), reason="needs gcloud on PATH")
def test_gcloud_knows_every_flag_that_we_pass(machine, tmp_path):
    machine.install("gcloud", "note(); sys.exit('flock' in ' '.join(words))")
    options = ("--project=p", "--spot")
    machine.run("vertex.py", "--image=i", "--region=r", "--service-account=s", *options)
    machine.run("tpu_vm.py", "--zone=z", *options, flags=AWKWARD[:1])
    used = {}
    for words in (call["words"] for call in machine.calls("gcloud")):
        command = tuple(words[: 3 if words[0] == "ai" else 4])
        used.setdefault(command, set()).update(w.split("=")[0] for w in words if w[:2] == "--")
    assert len(used) == 6
    for command, flags in used.items():
        text = help_of(command, tmp_path / "home")
        synopsis = text.partition("SYNOPSIS")[2].partition("\nDESCRIPTION")[0]
        everywhere = text.partition("GCLOUD WIDE FLAGS")[2]
        assert flags <= set(re.findall(r"--[a-z-]+", synopsis + everywhere)), command
