import shutil

import numpy as np
import pytest

from tests import made_up
from tests.commands import checkpoint, evaluate, read_json, refusal, zoo
from zoo.train_op.averaging import average_name

NETWORK = "batch_norm=true,learning_rate=0.01"

pytestmark = pytest.mark.xdist_group("warm_start")


@pytest.fixture(scope="module")
def trained_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("donor")
    data = made_up.write_rows(folder / "rows.csv", made_up.table(400, noise=0.5))
    flags = {"model": "dnn_classifier", "hparams_set": "tiny", "hparams": NETWORK}
    zoo("train", **flags, data=data, model_dir=folder / "run", train_steps=50)
    return folder / "run"


@pytest.fixture
def donor(trained_once, tmp_path):
    return shutil.copytree(trained_once, tmp_path / "donor")


def test_a_fresh_head_trains_on_frozen_features_for_new_labels(flags, donor, tmp_path):
    # As many labels as the donor has, so that its head would fit; and the columns in another order.
    rows = [dict(reversed(row.items())) for row in made_up.table(300, 2, ("no", "yes"))]
    flags |= {
        "data": made_up.write_rows(tmp_path / "new.csv", rows),
        "warm_start_from": donor,
        "hparams": f"{NETWORK},train_only=logits",
    }
    started = zoo("train", **flags)
    assert "loaded: embedding/table, dense1/kernel" in started.err
    assert "left as new: logits/kernel (other labels)" in started.err

    theirs = checkpoint(donor, 50)
    fitted = read_json(donor, "config.json")["schema"]["features"]
    shutil.rmtree(donor)
    zoo("train", **{**flags, "train_steps": 60})
    ours = checkpoint(flags["model_dir"], 60)
    for name in ("embedding/table", "dense1/kernel", "norm1/scale"):
        np.testing.assert_array_equal(ours[name], theirs[average_name(name)])
    np.testing.assert_array_equal(ours["norm1/moving_mean"], theirs["norm1/moving_mean"])
    assert read_json(flags["model_dir"], "config.json")["schema"]["features"] == fitted
    assert evaluate(flags["model_dir"], flags["data"])["accuracy"] > 0.85


def test_with_the_same_labels_a_warm_start_begins_where_the_donor_ended(flags, donor):
    flags |= {"train_steps": 1, "warm_start_from": donor}
    started = zoo("train", **flags, hparams="batch_norm=true,learning_rate=0,train_only=logits")
    assert "left as new: nothing" in started.err
    ours, theirs = (evaluate(run, flags["data"]) for run in (flags["model_dir"], donor))
    assert ours["loss"] == pytest.approx(theirs["loss"], rel=1e-5)


def test_loading_nothing_is_an_error(flags, donor):
    line = refusal("train", **flags, warm_start_from=donor, hparams="hidden=[7],embedding_size=3")
    assert "no weights that fit" in line


def test_other_inputs_are_an_error(flags, donor):
    line = refusal("train", **flags, warm_start_from=donor, ignore_columns="colour")
    assert "needs the same inputs" in line
    line = refusal("train", **flags, warm_start_from=donor, column_types="size=category")
    assert line.endswith("so pass --column_types=size=number")


@pytest.mark.parametrize(
    "hparams, cause",
    [("embedding_size=3,train_only=logits", "freeze it at random"), ("number_bins=3", "leave")],
)
def test_hparams_that_cannot_apply_are_an_error(flags, donor, hparams, cause):
    assert cause in refusal("train", **flags, warm_start_from=donor, hparams=hparams)


def test_new_categories_ranges_and_classes_are_learnt(flags, donor, tmp_path):
    rows = made_up.table(400, 3)
    for row in rows[::4]:
        row |= {"colour": "mauve", "label": "odd"}
    for index, row in enumerate(rows[1::4]):
        row |= {"colour": "red", "size": (20, 30)[index % 2], "label": ("low", "high")[index % 2]}
    flags |= {"data": made_up.write_rows(tmp_path / "new.csv", rows), "train_steps": 80}
    started = zoo("train", **flags, warm_start_from=donor, hparams=NETWORK)
    assert "embedding/table (1 of its 5 rows)" in started.err
    assert evaluate(flags["model_dir"], flags["data"])["accuracy"] > 0.95


@pytest.mark.slow
def test_known_words_keep_their_averaged_rows_even_in_a_full_vocabulary(tmp_path):
    def trained(name, text, hparams, **more):
        (tmp_path / f"{name}.txt").write_text(text * 40)
        flags = {"data": tmp_path / f"{name}.txt", "model_dir": tmp_path / name, "train_steps": 2}
        hparams = f"tie_embeddings=false,{hparams}"
        zoo("train", model="lm", hparams_set="tiny", hparams=hparams, **flags, **more)
        return (tmp_path / name / "schema/tokens.txt").read_text().splitlines()

    old = trained("old", "a a a b b c\n", "vocab_size=3")
    new = trained("new", "y y y c c z z b\n", "learning_rate=0", warm_start_from=tmp_path / "old")
    assert (old[2:], new[2:]) == (["a", "b", "c"], ["a", "b", "c", "y", "z"])
    theirs, ours = checkpoint(tmp_path / "old", 2), checkpoint(tmp_path / "new", 2)
    for name in ("embedding/table", "logits/table", "logits/bias"):
        for stored in (name, average_name(name)):
            np.testing.assert_array_equal(ours[stored][:5], theirs[average_name(name)])
        assert len(np.unique(ours[name][5:])) == ours[name][5:].size
