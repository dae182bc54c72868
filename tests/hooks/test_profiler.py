import json

import pytest

import hooks
from tests.hooks.tiny import Tiny


def test_a_run_that_ends_inside_the_range_still_leaves_its_trace(tmp_path):
    Tiny(tmp_path).train(5, [hooks.ProfilerHook(tmp_path, 3, 9)])
    trace = json.loads((tmp_path / "profile" / "steps-3-5.json").read_text())["traceEvents"]
    assert {span["args"]["step"] for span in trace if "MatMul" in span["name"]} == {3, 4, 5}


@pytest.mark.parametrize("steps", [(0, 3), (5, 4)])
def test_a_bad_range_is_refused_before_training(tmp_path, steps):
    with pytest.raises(ValueError, match="Cannot profile steps"):
        hooks.ProfilerHook(tmp_path, *steps)


def test_too_long_a_range_is_cut_with_a_warning(tmp_path, caplog):
    hooks.ProfilerHook(tmp_path, 11, 5000)
    assert "will end at 110" in caplog.text
