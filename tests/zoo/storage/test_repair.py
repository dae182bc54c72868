import shutil
import tarfile
from pathlib import Path

import pytest

from tests import made_up
from tests.commands import ROOT, refusal, zoo
from zoo.base.errors import ZooError
from zoo.run.run import Run
from zoo.serving.servable import Servable

FILES = "schema/categories.txt", "export/1/assets/categories.txt"
DAMAGE = {
    "emptied": lambda content: b"",
    "cut in a line": lambda content: content[:-2],
    "cut after a line": lambda content: content[: content.rindex(b"\n", 0, -1) + 1],
    "flipped": lambda content: content[:-2] + bytes([content[-2] ^ 0xFF]) + b"\n",
}

pytestmark = pytest.mark.xdist_group("repair")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The folder holds `new`, and `table` in format 1, which has no checksums."""
    folder = tmp_path_factory.mktemp("runs")
    with tarfile.open(ROOT / "tests/stored/format1.tar.xz") as members:
        members.extractall(folder, filter="data")
    zoo("train", **training(folder), model_dir=folder / "new")
    return folder


def training(folder):
    data = made_up.write_rows(folder / "rows.csv", made_up.table(60))
    return {"model": "dnn_classifier", "hparams_set": "tiny", "data": data, "train_steps": 1}


@pytest.mark.parametrize("name", ["new", "table"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_vocabulary_is_restored_from_its_copy_or_else_named(runs, tmp_path, name, damage):
    run = str(shutil.copytree(runs / name, tmp_path / "run"))
    paths = [Path(run, file) for file in FILES]
    uses = (lambda: Run(run).schema, lambda: Run(run).find_export(Run(run).step_of("best")))
    intact = paths[0].read_bytes()
    for path, use in zip(paths, uses, strict=True):
        path.write_bytes(DAMAGE[damage](intact))
        use()
        assert path.read_bytes() == intact
        path.unlink()
        use()
        assert path.read_bytes() == intact
    for path in paths:
        path.write_bytes(DAMAGE[damage](intact))
    for path, use in zip(paths, (uses[0], lambda: Servable(f"{run}/export/1")), strict=True):
        with pytest.raises(ZooError, match=f"{path}: is missing or damaged"):
            use()


def test_training_again_fits_what_has_no_copy(runs, tmp_path):
    run, flags = shutil.copytree(runs / "new", tmp_path / "run"), training(tmp_path)
    (run / FILES[0]).unlink()
    (run / FILES[1]).write_text((run / FILES[1]).read_text().replace("red", "rod"))
    (run / "schema/training_hashes.int64").write_bytes(b"cut")
    assert "repeat the run's zoo train" in refusal("evaluate", model_dir=run, data=flags["data"])
    zoo("train", **flags, model_dir=run)
    for file in (*FILES, "schema/training_hashes.int64"):
        assert (run / file).read_bytes() == (runs / "new" / file).read_bytes()
