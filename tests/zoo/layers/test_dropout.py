import numpy as np
import pytest
import tensorflow as tf

from tests.zoo.layers.graphs import graph
from zoo.layers.dropout import dropout
from zoo.train_op import counters

pytestmark = pytest.mark.both_versions


def test_dropout_masks_depend_on_step_micro_step_and_layer_alone():
    with graph() as session:
        masks = [dropout(tf.ones([4000]), 0.25, True, name) for name in "ab"]

        def at(step, micro):
            return session.run(masks, {counters.global_step(): step, counters.micro_step(): micro})

        first = at(5, 0)
        np.testing.assert_array_equal(first, at(5, 0))
        for other in (first[1], at(6, 0)[0], at(5, 1)[0]):
            assert abs(np.corrcoef(first[0], other)[0, 1]) < 0.06
    np.testing.assert_allclose(np.unique(first), [0, 4 / 3])
    assert np.mean(first) == pytest.approx(1, abs=0.03)
