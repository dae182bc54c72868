import shutil
from pathlib import Path

import pytest

from tests.commands import evaluate, read_json, zoo
from zoo.storage.folder import FORMAT_VERSION


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_stored_runs_and_exports_give_their_answers_and_go_on_training(
    version, tmp_path, monkeypatch
):
    shutil.unpack_archive(Path(__file__).with_name(f"format{version}.tar.xz"), tmp_path)
    monkeypatch.chdir(tmp_path)
    answers = read_json("answers.json")
    assert len(answers) >= 5
    for name, stored in answers.items():
        data = stored["data"]
        assert evaluate(name, data)["loss"] == pytest.approx(stored["loss"], rel=1e-4)
        first = zoo("predict", model_dir=f"{name}/export/1", data=data).json_lines()[0]
        assert first["probabilities"] == pytest.approx(stored["first"]["probabilities"], abs=1e-4)
        resumed = zoo("train", *stored["flags"], data=data, train_steps=11, model_dir=name)
        assert "from step 10" in resumed.err
