import dataclasses
import subprocess
import sys
import typing

import numpy as np
import pytest

from zoo.base.errors import ZooError
from zoo.hparams import HParams
from zoo.hparams.train_op import TrainOpHParams, VariableGroup
from zoo.hparams.validation import from_mapping

NUMBERS = [
    name
    for name, annotation in typing.get_type_hints(HParams).items()
    if annotation in (int, float, int | None, float | None, tuple[int, ...], tuple[float, ...])
]


@pytest.mark.parametrize("name", NUMBERS)
def test_no_number_may_be_nan_infinite_negative_or_text(name):
    for value in (float("nan"), float("inf"), -1, "half"):
        with pytest.raises(ZooError, match=f"^{name} must be [^\n]*$"):
            HParams(**{name: value})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"optimizer": "adamm"}, "optimizer must be 'sgd', .*the nearest is 'adam'"),
        ({"learning_rat": 1}, "unknown hparam 'learning_rat'; the nearest is 'learning_rate'"),
        ({"wd": 1}, "the nearest is 'weight_decay'"),
        ({"learning_rate": [0.1]}, "learning_rate must be"),
        ({"learning_rate": None}, "learning_rate must be"),
        ({"nesterov": "maybe"}, "true or false"),
        ({"ema_decay": 1}, "below 1"),
        ({"accumulate_steps": 0}, "1 or more"),
        ({"accumulate_steps": 2.5}, "whole number"),
        ({"min_learning_rate": 0.1}, "above learning_rate"),
        ({"lr_decay": "noam"}, "set warmup_steps"),
        ({"lr_decay": "piecewise"}, "needs boundary_steps"),
        ({"lr_decay": "piecewise", "boundary_steps": [5, 5]}, "must increase"),
        ({"lr_decay": "piecewise", "boundary_steps": 5, "boundary_factors": [1, 1]}, "one for"),
        ({"train_only": "*/kernel"}, "not a regular expression"),
        ({"train_only": "/"}, "the name of a scope"),
        ({"groups": {"clip": "norm"}}, "needs a 'pattern'"),
        ({"groups": {"pattern": "a", "clip": "nrom"}}, "groups: clip must be 'global_norm'"),
        ({"groups": {"pattern": "a", "clip_threshold": 0}}, "above 0"),
        ({"groups": "lstm"}, "expected a mapping"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(settings, message):
    with pytest.raises(ZooError, match=message) as raised:
        from_mapping(TrainOpHParams, settings)
    assert "\n" not in str(raised.value)


def test_a_mapping_may_give_lists_single_values_and_plain_groups():
    given = from_mapping(
        TrainOpHParams, {"train_only": "logits", "groups": [{"pattern": "a"}], "no_decay": []}
    )
    expected = {"train_only": ("logits",), "groups": (VariableGroup(pattern="a"),), "no_decay": ()}
    assert given == TrainOpHParams(**expected)
    assert from_mapping(TrainOpHParams, dataclasses.asdict(given)) == given


def test_numpy_scalars_are_numbers():
    given = HParams(batch_size=np.int64(8), dropout=np.float32(0.5), boundary_steps=[np.int32(3)])
    assert given == HParams(batch_size=8, dropout=0.5, boundary_steps=(3,))


def test_hparams_import_without_tensorflow():
    code = "import sys, zoo.hparams.train_op; sys.exit('tensorflow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
