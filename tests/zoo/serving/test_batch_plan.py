"""However rows are grouped and sorted, each gets its own answer, in its place."""

import json

import pytest

import zoo
from input_fns.sources.memory import InMemory
from tests import made_up
from zoo.serving import output
from zoo.serving.batch_plan import BatchPlan


@pytest.mark.parametrize("is_sorted", [False, True])
def test_each_row_gets_the_answer_that_it_gets_alone(run, monkeypatch, is_sorted):
    model = zoo.load(run / "export")
    rows = [{"ref": f"r{index}", **row} for index, row in enumerate(made_up.table(23))]
    alone = [model.predict([row])[0] for row in rows]
    plan = BatchPlan(10, 3, ["colour"] * is_sorted)
    monkeypatch.setattr(model, "_plan", plan)
    (block,) = model.read(InMemory(rows, {}), "rows")
    places, _ = plan.batches(block)
    assert (places is not None and list(places) != sorted(places)) == is_sorted
    written = "".join(map(output.json_lines, model.to_write([block], None)))
    for together in (model.predict(rows), map(json.loads, written.splitlines())):
        for one, expected in zip(together, alone, strict=True):
            near = pytest.approx(expected["probabilities"], abs=1e-6)
            assert one == {**expected, "probabilities": near}
