import importlib.util
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf

import zoo
from tests.commands import ROOT
from tests.zoo.test_conformance import OLD_PYTHON, needs_old_python
from zoo.base.errors import ZooError
from zoo.bridge import public_names

SCRIPT = Path(__file__).with_name("old_script.py").read_text()
IS_NATIVE = tf.__version__.startswith("2.15.")
bridged = pytest.mark.skipif(IS_NATIVE, reason="TensorFlow 2.15 has all of tf.estimator")


def results(python, script, folder):
    """Beside modules of the user's own that are named as ours are."""
    folder.mkdir()
    for name, text in {"train.py": script, "hooks.py": "", "input_fns.py": ""}.items():
        (folder / name).write_text(text)
    env = {**os.environ, "PYTHONPATH": str(ROOT)}
    command = [python, "train.py", "model"]
    result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def here(tmp_path_factory):
    script = f"import zoo; zoo.enable_estimator()\n{SCRIPT}"
    return results(sys.executable, script, tmp_path_factory.mktemp("script") / "here")


@pytest.mark.xdist_group("old_script")
def test_an_old_script_learns_stops_early_and_exports_with_one_added_call(here):
    assert here["metrics"]["accuracy"] > 0.85
    assert here["metrics"]["global_step"] == len(here["losses"]) < 200
    assert here["served"] == pytest.approx(here["chances"][0], abs=1e-6)


@needs_old_python
@pytest.mark.xdist_group("old_script")
def test_it_gives_what_it_gives_unchanged_on_2_15(here, tmp_path):
    there = results(OLD_PYTHON, SCRIPT, tmp_path / "there")
    for name in here:
        assert here[name] == pytest.approx(there[name], abs=1e-5), name


@pytest.mark.both_versions
@pytest.mark.parametrize("version", ["v1", "v2"])
@pytest.mark.parametrize("part", ["", "experimental", "export"])
def test_every_name_in_estimators_own_api_files_is_that_object_or_has_a_reason(version, part):
    native = vars(tf).get("estimator")
    zoo.enable_estimator()
    assert not IS_NATIVE or vars(tf)["estimator"] is native
    (package,) = importlib.util.find_spec("tensorflow_estimator").submodule_search_locations
    api = Path(package, "python/estimator/api", f"_{version}", "estimator", part, "__init__.py")
    imports = re.findall(r"from (tensorflow_est\S+) import (\w+)(?: as (\w+))?", api.read_text())
    imports = [one for one in imports if ".api." not in one[0]]
    assert len(imports) > 8
    table, module = getattr(public_names, version.upper()), getattr(tf.compat, version).estimator
    if part:
        table, module = table[part], getattr(module, part)
    for home, name, alias in imports:
        if isinstance(table[alias or name], public_names.Gone) and not IS_NATIVE:
            with pytest.raises(ZooError, match="Keras 2"):
                getattr(module, alias or name)
        else:
            assert getattr(module, alias or name) is getattr(importlib.import_module(home), name)


@bridged
@pytest.mark.parametrize(
    ("statement", "instead"),
    [
        ("tf.estimator.DNNClassifier", "dnn_classifier"),
        ("from tensorflow.estimator import MultiClassHead", "EstimatorSpec"),
        ("from tensorflow_estimator import estimator; estimator.Head", "EstimatorSpec"),
        ("tf.compat.v1.estimator.tpu.TPUEstimator", "tf.estimator.Estimator"),
        ("from tensorflow.compat.v1.estimator.tpu import RunConfig", "tf.estimator.Estimator"),
        ("import tensorflow.compat.v1 as tf; tf.layers.dense", "get_variable"),
        ("import tensorflow.compat.v1 as tf; tf.compat.v1.layers.dense", "get_variable"),
        ("from tensorflow.compat.v1.layers import conv2d", "get_variable"),
        ("tf.compat.v1.nn.rnn_cell.LSTMCell", "tf.scan"),
    ],
)
def test_what_cannot_work_says_why_and_what_to_use(statement, instead):
    zoo.enable_estimator()
    with pytest.raises(ZooError, match=f"cannot work on TensorFlow 2.22: .*{instead}"):
        exec(statement, {"tf": tf})
    assert not hasattr(tf.estimator, "Estimater")
