import dataclasses
import re
from pathlib import Path

import numpy as np
import tensorflow as tf

from zoo.bridge.estimator import Estimator
from zoo.hparams.train_op import TrainOpHParams, VariableGroup

ROOT = Path(__file__).resolve().parents[3]
REFERENCE = (ROOT / "docs" / "train-op.md").read_text(encoding="utf-8")


def test_every_guarantee_names_a_test_that_exists():
    page = (ROOT / "docs" / "guarantees.md").read_text(encoding="utf-8")
    named = re.findall(r"`(tests/\S+?)::(\w+)", page)
    assert named
    for path, name in named:
        assert f"def {name}(" in (ROOT / path).read_text(encoding="utf-8")


def test_the_reference_names_every_hparam():
    fields = dataclasses.fields(TrainOpHParams) + dataclasses.fields(VariableGroup)
    assert not [field.name for field in fields if not re.search(f"`{field.name}[`=]", REFERENCE)]


def test_the_references_model_fn_learns(tmp_path):
    example = {}
    exec(re.search(r"```python\n(.*?)```", REFERENCE, re.DOTALL)[1], example)
    labels = np.arange(3)

    def input_fn():
        return tf.data.Dataset.from_tensors(({"x": np.eye(3, 4, dtype=np.float32)}, labels))

    model = Estimator(example["model_fn"], str(tmp_path))
    model.train(lambda: input_fn().repeat(), max_steps=300)
    assert [result["logits"].argmax() for result in model.predict(input_fn)] == list(labels)
