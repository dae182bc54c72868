import pytest

from tests import made_up


@pytest.fixture
def flags(tmp_path):
    """A quick run on a noisy table, with dropout and shuffling on."""
    return {
        "model": "dnn_classifier",
        "hparams_set": "tiny",
        "data": made_up.write_rows(tmp_path / "rows.csv", made_up.table(400, noise=0.5)),
        "model_dir": tmp_path / "run",
        "train_steps": 20,
    }
