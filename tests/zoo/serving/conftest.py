import pytest

from tests import made_up
from tests.commands import zoo


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A table with an id, a date, a list, a nested field, and a word among its numbers."""
    folder = tmp_path_factory.mktemp("served")
    rows = [
        {"ref": f"r{i}", **row, "seen": f"2024-0{1 + i % 9}-1{i % 7}", "box": {"sides": [i % 3, 2]}}
        for i, row in enumerate(made_up.table(200, labels=("=low()", "high")))
    ]
    rows[5]["weight (kg)"] = "confidential"
    data = made_up.write_json_lines(folder / "rows.jsonl", rows)
    flags = {"model": "dnn_classifier", "hparams_set": "tiny", "id_column": "ref"}
    zoo("train", **flags, data=data, train_steps=20, model_dir=folder / "run")
    return folder / "run"
