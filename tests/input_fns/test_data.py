import json
import runpy

import numpy as np
import pytest
import tensorflow as tf

import input_fns
from tests import commands, made_up


@pytest.mark.both_versions
def test_the_plain_estimator_example_trains_evaluates_and_exports(tmp_path, monkeypatch, capsys):
    data = made_up.write_rows(tmp_path / "rows.csv", made_up.table(300))
    monkeypatch.setattr("sys.argv", ["example", str(data), str(tmp_path / "run")])
    runpy.run_path(str(commands.ROOT / "examples" / "plain_estimator.py"))
    assert float(capsys.readouterr().out) > 0.85
    (export,) = (tmp_path / "run" / "export").iterdir()
    answer = tf.saved_model.load(str(export)).signatures["serving_default"](
        size=tf.constant([2.0]), weight_kg=tf.constant([np.nan]), colour=tf.constant(["red"])
    )
    assert answer["label"].numpy().tolist() == [b"high"]


def test_other_data_is_read_to_match_the_training_data(tmp_path):
    rows = made_up.table(50)
    train = made_up.write_rows(tmp_path / "train.csv", rows)
    test = made_up.write_json_lines(tmp_path / "test.jsonl", rows[:7])
    data = input_fns.Data(train, "table", tmp_path / "schema", eval_fraction=0)
    ((_, labels),) = data.evaluation_input_fn(10, test)()
    assert [data.schema["labels"][i] for i in labels] == [row["label"] for row in rows[:7]]
    with pytest.raises(input_fns.DataError, match="nothing was held out"):
        data.evaluation_input_fn(10)


def test_a_stored_schema_in_place_of_the_fitted_one_decides_the_batches(tmp_path):
    rows = made_up.table(50)
    path = made_up.write_rows(tmp_path / "train.csv", rows)
    data = input_fns.Data(path, "table", tmp_path / "schema", eval_fraction=0)
    labels = data.schema["labels"][::-1]
    data.schema = json.loads(json.dumps(data.schema)) | {"labels": labels}
    ((_, ids),) = data.evaluation_input_fn(50, path)()
    assert [labels[i] for i in ids] == [row["label"] for row in rows]
