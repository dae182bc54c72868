import os

import pytest

from zoo import tuning


@pytest.mark.parametrize(
    ("model", "hparams", "users_own", "expected"),
    [
        ("tagger", ["dropout=0"], None, "0"),
        ("tagger", ["dropout=0", "precision=bfloat16"], None, None),
        ("tagger", [], "1", "1"),
        ("mnist_cnn", [], None, None),
        ("a_users_model", [], None, None),
    ],
)
def test_onednn_is_switched_off_only_where_it_is_known_to_lose(
    model, hparams, users_own, expected, monkeypatch
):
    monkeypatch.setattr(os, "environ", {"TF_ENABLE_ONEDNN_OPTS": users_own} if users_own else {})
    tuning.before_import(model, hparams)
    assert os.environ.get("TF_ENABLE_ONEDNN_OPTS") == expected
