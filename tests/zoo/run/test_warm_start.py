import shutil

import numpy as np
import pytest

from tests import made_up
from tests.commands import checkpoint, evaluate, read_json, refusal, zoo
from zoo.train_op.averaging import average_name

NETWORK = "batch_norm=true,learning_rate=0.01"


@pytest.fixture
def donor(flags, tmp_path):
    folder = tmp_path / "donor"
    zoo("train", **{**flags, "model_dir": folder, "train_steps": 50}, hparams=NETWORK)
    return folder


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


@pytest.mark.parametrize(
    "hparams, cause",
    [("embedding_size=3,train_only=logits", "freeze it at random"), ("number_bins=3", "leave")],
)
def test_hparams_that_cannot_apply_are_an_error(flags, donor, hparams, cause):
    assert cause in refusal("train", **flags, warm_start_from=donor, hparams=hparams)
