"""What can be made again is made again, and the rest is named in one short line."""

import json
import os
import shutil

import pytest

from tests import made_up
from tests.commands import read_json, refusal, zoo
from tests.damage import cut, empty, flip, make_a_list, remove
from zoo.storage.folder import RunFolder

pytestmark = pytest.mark.xdist_group("damage")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damage")
    data = made_up.write_rows(folder / "rows.csv", made_up.table(100))
    flags = {"model": "dnn_classifier", "hparams_set": "tiny", "data": data, "train_steps": 2}
    zoo("train", **flags, model_dir=folder / "run")
    return folder / "run", flags


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained[0], tmp_path / "run")


def change_a_digit(path):
    path.write_text(path.read_text().replace(": 2", ": 3", 1))


def rewrite(**changes):
    """As an older release would have left it, with no checksum."""
    return lambda path: path.write_text(json.dumps(read_json(path) | changes))


@pytest.mark.parametrize(
    ("name", "harm"),
    [
        *((n, h) for n in ("config.json", "metrics.json") for h in (change_a_digit, cut, empty)),
        *((name, make_a_list) for name in ("config.json", "metrics.json")),
        ("config.json", rewrite(schema={})),
        ("config.json", rewrite(hparams=[])),
        ("metrics.json", rewrite(best={})),
        ("metrics.json", rewrite(evaluations=[1])),
        ("metrics.json", remove),
    ],
)
def test_a_damaged_record_of_a_run_is_named(run, name, harm):
    harm(run / name)
    for command in ("export", "report"):
        line = refusal(command, model_dir=run).replace(str(run), "")
        assert line.startswith(f"error: /{name}: is ") and len(line) < 200


@pytest.mark.parametrize("harm", [flip, cut, remove])
@pytest.mark.parametrize(
    "pattern", ["*.pb", "variables/*.index", "variables/*.data*", "*/zoo.json"]
)
def test_a_damaged_file_of_an_export_is_named(run, pattern, harm):
    harm(path := next((run / "export/1").glob(pattern)))
    assert path.name in refusal("predict", model_dir=run / "export", data="-")
    if path.name != "zoo.json" or harm is not remove:  # any SavedModel can be served
        assert path.name in refusal("serve", model_dir=run / "export/1", port=0)


def test_training_makes_again_all_that_it_can_and_clears_what_a_kill_left(run, trained):
    whole, flags = trained
    remade = ["metrics.json", "mistakes.json"]
    for name in remade:
        make_a_list(run / name)
    flip(run / "export/1/saved_model.pb")
    (run / "export/.zoo-scratch-x").mkdir()
    litter = ["export/.zoo-scratch-x/1", "model.ckpt-9.data-00000-of-00001.tempstate77"]
    litter += ["config.json.tmp", "best/model.ckpt-9.index.tmp", "eval/.rewriting-999999999.tmp"]
    kept = ["notes.tmp", f"eval/.rewriting-{os.getppid()}.tmp"]
    for name in litter + kept:
        (run / name).touch()

    result = zoo("train", **flags, model_dir=run)
    assert "metrics.json: is damaged" in result.err and f"{run}/export/2" in result.out
    for name in remade:
        assert (run / name).read_bytes() == (whole / name).read_bytes()
    assert [name for name in litter + kept if (run / name).exists()] == kept


def test_a_report_names_what_it_cannot_read_and_shows_the_rest(run):
    (run / "mistakes.json").write_text("[1]")
    journals = ["metrics.jsonl", "layers.jsonl", "findings.jsonl", "parameters.jsonl"]
    for path in (run / name for name in journals):
        path.write_text('{"step": "1"}\n{}\n' + path.read_text())
    warnings = zoo("report", model_dir=run).err
    assert all(f"{name}: " in warnings for name in ("mistakes.json", *journals))
    assert "Classes" in (run / "report.html").read_text()


def test_a_config_may_be_edited_once_its_checksum_line_is_removed(run):
    change_a_digit(run / "config.json")
    lines = (run / "config.json").read_text().splitlines()
    (run / "config.json").write_text("\n".join(one for one in lines if '"checksum"' not in one))
    assert RunFolder(str(run)).read_config() == read_json(run, "config.json")
