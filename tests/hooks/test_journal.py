import json
import math

from hooks import journal


def test_non_finite_values_are_strict_json_and_come_back_as_nan(tmp_path):
    lines = journal.Journal(str(tmp_path), "a.jsonl")
    lines.append({"loss": math.inf, "layer": {"norm": math.nan}})
    lines.close()
    assert json.loads((tmp_path / "a.jsonl").read_text()) == {"loss": None, "layer": {"norm": None}}
    assert math.isnan(journal.read(str(tmp_path), "a.jsonl")[0]["layer"]["norm"])
