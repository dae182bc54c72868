import csv
import os
import shutil
import subprocess

import pytest

from tests.commands import ROOT

SCRIPT = ROOT / "launch" / "serving" / "tf_serving.sh"


def launch(folder, program, path):
    """With nothing on the path but a stand-in for `program`, which prints its arguments."""
    (folder / "bin").mkdir(exist_ok=True)
    (folder / "bin" / program).write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    (folder / "bin" / program).chmod(0o755)
    env = {"PATH": os.fspath(folder / "bin"), "REST_PORT": "9000"}
    command = [shutil.which("bash"), SCRIPT, path]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


@pytest.fixture
def exports(tmp_path):
    exports = tmp_path / 'my "run", $HOME' / "export"
    (exports / "1").mkdir(parents=True)
    (exports / "1" / "saved_model.pb").touch()
    return exports


def test_the_server_gets_the_whole_path_of_a_runs_exports(exports, tmp_path):
    words = launch(tmp_path, "tensorflow_model_server", exports.parent.name).stdout.splitlines()
    assert {f"--model_base_path={exports}", "--rest_api_port=9000"} <= set(words)


def test_docker_mounts_them_and_publishes_on_loopback(exports, tmp_path):
    words = launch(tmp_path, "docker", exports).stdout.splitlines()
    (mount,) = csv.reader(w.removeprefix("--mount=") for w in words if w.startswith("--mount="))
    assert mount == ["type=bind", f"source={exports}", "target=/exports", "readonly"]
    assert "--publish=127.0.0.1:9000:8501" in words


def test_a_wrong_folder_gets_one_line(exports, tmp_path):
    causes = {exports / "1": "is one version", tmp_path: "no numbered export", "x": "no such"}
    for path, cause in causes.items():
        result = launch(tmp_path, "docker", path)
        (line,) = result.stderr.splitlines()
        assert (result.returncode, result.stdout) == (2, "")
        assert cause in line
