import pickle
import re

import pytest
import tensorflow as tf

from tests.commands import ROOT
from zoo import models


@pytest.mark.parametrize("name", models.names())
def test_what_is_read_from_a_models_file_is_what_it_states(name):
    assert models.has_convolutions(name) == models.get(name).convolutions


@pytest.mark.parametrize("name", models.names())
def test_a_model_fn_can_be_sent_to_another_process(name):
    model_fn = models.get(name).model_fn
    assert pickle.loads(pickle.dumps(model_fn)) is model_fn


def test_no_other_source_file_has_a_models_name():
    """`bert` is also the name of an encoder, and `tagger` and `parser` are ordinary words."""
    own = sorted(set(models.names()) - {"bert", "tagger", "parser"})
    names = re.compile(rf"\b({'|'.join(own)})\b")
    paths = [path for top in ("zoo", "input_fns", "hooks") for path in (ROOT / top).rglob("*.py")]
    outside = [path for path in paths if path.parent != ROOT / "zoo" / "models"]
    assert len(outside) > 100
    found = [path.name for path in outside if names.search(path.read_text())]
    assert found == ["replacements.py"]  # which lists the old `tf.contrib.seq2seq`


def test_a_schema_written_by_hand_needs_only_what_the_model_reads():
    model = models.get("swem")
    schema = {"labels": ["a", "b", "c"], "fitted": {"vocab_size": 9}, "features": ["my own key"]}
    with tf.Graph().as_default():
        features = {"words": tf.constant([[2, 8, 0]]), "length": tf.constant([2])}
        spec = model.model_fn(
            features, None, "infer", {"hparams": model.hparams(), "schema": schema}
        )
        assert spec.predictions["probabilities"].shape[1] == 3
