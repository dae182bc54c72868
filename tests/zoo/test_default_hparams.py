"""The conformance suite's main checks for each model as it comes, on little data for a few steps.

Some methods are chosen by size, so the `tiny` sets never reach them.
"""

import numpy as np
import pytest

from tests import made_up, random_checkpoints
from tests.commands import (
    assert_identical,
    checkpoint,
    copy_as_if_killed,
    train_without_export,
    zoo,
)
from tests.zoo.conftest import LEARN_FROM_DATA, Case
from tests.zoo.test_conformance import assert_predict_says_what_the_checkpoint_does
from zoo import models
from zoo.heads import next_token
from zoo.kernels import fused, library
from zoo.layers import fourier_convolution
from zoo.train_op.state import is_state

# By model: a function that only its default sizes call.
LARGE_PATHS = {
    "mnist_cnn": (fourier_convolution, "convolve"),
    "lm": (next_token, "sampled_cross_entropy"),
    "dnn_classifier": (fused, "bins_product"),
}


def flags_for(model, folder):
    """The sizes that the model's usual data has."""
    flags = {"model": model, "data": models.get(model).offline_data, "eval_fraction": 0.02}
    if model == "mnist_cnn":
        flags["hparams"] = "image_size=28"
    if model in ("bert", "bert_mlm"):
        flags["hparams"] = "layers=2"  # more would take the same path again
    if model == "dnn_classifier":
        flags["data"] = made_up.write_rows(folder / "rows.csv", made_up.table(1500))
    if model == "vision":  # with no download
        flags["hparams"] = f"pretrained={random_checkpoints.save('dinov2', folder)},tune_blocks=all"
    if model == "adem":
        flags["hparams"] = f"pretrained={random_checkpoints.save('bert', folder)},tune_blocks=1"
    if model == "lm":
        lines = (" ".join(f"w{10 * line + n}" for n in range(10)) for line in range(450))
        flags["data"] = folder / "words.txt"
        flags["data"].write_text("\n".join([*lines] * 2))
    return flags | {"train_steps": 4, "save_every": 2}


@pytest.mark.slow
@pytest.mark.parametrize("model", LEARN_FROM_DATA)
def test_with_its_defaults_a_model_resumes_exactly_and_exports_what_it_learnt(
    model, tmp_path, monkeypatch
):
    calls = []
    if model in LARGE_PATHS:
        function = getattr(*LARGE_PATHS[model])
        monkeypatch.setattr(*LARGE_PATHS[model], lambda *a: calls.append(1) or function(*a))
    flags, whole, broken = flags_for(model, tmp_path), tmp_path / "whole", tmp_path / "broken"
    zoo("train", **flags, model_dir=whole)
    if model in LARGE_PATHS and (model != "dnn_classifier" or library.is_usable()):
        assert calls

    copy_as_if_killed(whole, broken, 4)
    assert "from step 2" in train_without_export(**flags, model_dir=broken).err
    halfway, last = checkpoint(whole, 2), checkpoint(whole, 4)
    assert_identical(checkpoint(broken, 4), last)
    for name in (name for name in last if name.endswith("/kernel") and not is_state(name)):
        is_frozen = model == "adem" and name.startswith("bert/layer1/")
        assert np.isfinite(last[name]).all(), name
        assert is_frozen or (last[name] != halfway[name]).any(), name

    assert_predict_says_what_the_checkpoint_does(Case(flags, str(flags["data"]), whole))
