import os
import subprocess
import sys

import pytest

from tests.commands import ROOT


def python(folder, *arguments):
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("module", ["zoo.train", "zoo.serve", "zoo"])
@pytest.mark.parametrize("theirs", ["hooks.py", "hooks/__init__.py", "input_fns.py"])
def test_a_command_names_the_module_that_hides_ours(module, theirs, tmp_path):
    (tmp_path / theirs).parent.mkdir(exist_ok=True)
    (tmp_path / theirs).write_text("raise RuntimeError('this must not run')")
    result = python(tmp_path, "-m", module, "--help")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert line.startswith(f"error: {tmp_path / theirs.split('/')[0]} hides")


@pytest.mark.parametrize("use", ["zoo.load", "zoo.make_spec", "from zoo.models import swem"])
def test_the_python_api_names_it_too(use, tmp_path):
    (tmp_path / "hooks.py").touch()
    result = python(tmp_path, "-c", f"import hooks, zoo; {use}")
    assert f"ZooError: {tmp_path}/hooks.py hides" in result.stderr.splitlines()[-1]


def test_a_folder_that_is_no_package_hides_nothing(tmp_path):
    (tmp_path / "hooks").mkdir()
    (tmp_path / "hooks" / "pre-commit").touch()
    assert python(tmp_path, "-m", "zoo.train", "--help").returncode == 0
