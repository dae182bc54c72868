import pytest

from input_fns.sources.source import Column, Layout
from input_fns.typed_json import dump
from zoo import models
from zoo.base.errors import ZooError
from zoo.hparams import parsing
from zoo.hparams.space import Range
from zoo.studies import spaces

LAYOUT = Layout(inputs=(Column("a", "text"), Column("b", "text"), Column("c", "number")), rows=1)


@pytest.mark.parametrize("name", models.names())
def test_a_models_space_holds_its_defaults_and_only_values_that_it_accepts(name, tmp_path):
    model = models.get(name)
    for set_name in ("default", *model.hparams_sets):
        defaults = parsing.build(model.hparams, model.hparams_set(set_name))
        space = spaces.of_model(name, LAYOUT, defaults, ())
        assert "learning_rate" in space
        for hparam, one in space.items():
            assert dump(defaults)[hparam] in one
            for value in (one.low, one.high) if isinstance(one, Range) else one:
                parsing.build(model.hparams, {**dump(defaults), hparam: value})
        (tmp_path / "space.yaml").write_text(spaces.to_yaml({name: space}))
        assert spaces.read(str(tmp_path / "space.yaml"), [name]) == {name: space}


def read(tmp_path, text, *names):
    (tmp_path / "space.yaml").write_text(text)
    return spaces.read(str(tmp_path / "space.yaml"), names or ["swem"])


def test_an_entry_is_for_each_model_that_has_it_unless_it_stands_under_one(tmp_path):
    text = "pooling: [max, Mean]\nbatch_size: {low: 8, high: 64}\nswem:\n  hidden: [[8, 4], 8]\n"
    assert read(tmp_path, text, "swem", "dnn_classifier") == {
        "swem": {"pooling": ["max", "mean"], "batch_size": Range(8, 64), "hidden": [[8, 4], [8]]},
        "dnn_classifier": {"batch_size": Range(8, 64)},
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("lr: [0.1]", "the nearest is 'learning_rate'"),
        ("dropout: 0.1", "a list of choices, or a range"),
        ("dropout: []", "a list of choices, or a range"),
        ("dropout: {min: 0, max: 1}", "a list of choices, or a range"),
        ("dropout: [little]", "dropout must be a number"),
        ("dropout: {low: 0.5, high: 0.1}", "swap them"),
        ("dropout: {low: 0, high: 0.5, log: true}", "must be above 0"),
        ("pooling: {low: max, high: mean}", "give it a list of choices"),
        ("swem: [1]", "under swem"),
        ("dropout: [0.1\nhidden: [2]", "line 2: is not valid YAML"),
    ],
)
def test_a_fault_in_a_space_names_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(ZooError, match=r"space\.yaml") as error:
        read(tmp_path, text)
    assert cause in str(error.value)
