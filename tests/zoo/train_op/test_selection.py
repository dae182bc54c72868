import pytest
import tensorflow as tf

from tests.zoo.train_op.reference import BIAS, KERNEL, TABLE
from tests.zoo.train_op.toy import INITIAL, Toy, batches, changed
from zoo.base.errors import ZooError
from zoo.hparams.patterns import matches
from zoo.train_op import build_train_op

v1 = tf.compat.v1


def test_a_variable_with_no_gradient_is_skipped_and_named_once(caplog):
    def build(loss, weight):
        v1.get_variable("spare/kernel", [2])
        return build_train_op(loss, {"weight_decay": 0.5, "l2": 0.5, "ema_decay": 0.9})

    toy = Toy(build=build)
    moved = changed(toy.state(), toy.train(batches(3)))
    assert set(INITIAL) <= moved and "spare/kernel" not in moved
    assert caplog.text.count("spare/kernel") == 1
    assert [variable.op.name for variable in toy.updates[0].without_gradient] == ["spare/kernel"]


def test_no_gradient_at_all_is_an_error():
    with pytest.raises(ZooError, match=f"no gradient for any .* {TABLE}"):
        Toy(build=lambda loss, _: build_train_op(tf.stop_gradient(loss), {}))


def test_train_only_trains_the_variables_that_match():
    toy = Toy({"train_only": "logits", "ema_decay": 0.9})
    assert changed(toy.state(), toy.train(batches(2))) & set(INITIAL) == {KERNEL, BIAS}
    assert [name for name in toy.variables if name.endswith(TABLE)] == [TABLE]
    assert [variable.op.name for variable in toy.updates[0].frozen] == [TABLE]


@pytest.mark.parametrize(
    "settings", [{"train_only": ["logits", "embeding"]}, {"groups": {"pattern": "embeding"}}]
)
def test_a_pattern_that_matches_nothing_names_the_nearest_variable(settings):
    with pytest.raises(ZooError, match=f"'embeding' matches no .* nearest is '{TABLE}'"):
        Toy(settings)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("conv1", [0]),
        ("conv1/", [0]),
        ("conv.*", [0, 1]),
        ("bias", [1, 2]),
        ("conv1|logits", [0, 2]),
        ("^logits", []),
        ("head/logits/bias", [2]),
    ],
)
def test_a_pattern_matches_whole_parts_of_a_name(pattern, expected):
    names = ["conv1/kernel", "conv10/bias", "head/logits/bias"]
    assert [index for index, name in enumerate(names) if matches([pattern], name)] == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [({"dtype": tf.bfloat16}, "keep the variable in float32"), ({"use_resource": False}, "refer")],
)
def test_a_variable_that_cannot_be_trained_well_is_refused(options, message):
    with tf.Graph().as_default(), pytest.raises(ZooError, match=message):
        variable = v1.get_variable("w", [], initializer=v1.ones_initializer(), **options)
        build_train_op(variable * variable, {})
