import numpy as np
import pytest
import tensorflow as tf

from zoo.bridge.session import ReleasingScaffold, RememberedSteps

v1 = tf.compat.v1


@pytest.mark.both_versions
def test_remembered_steps_give_each_hook_what_it_asked_for_whatever_it_feeds():
    class Asking(v1.train.SessionRunHook):
        def before_run(self, context):
            return v1.train.SessionRunArgs(*request)

        def after_run(self, context, values):
            self.results = values.results

    with tf.Graph().as_default():
        x, hook = v1.placeholder(tf.float32, []), Asking()
        twice, square = 2 * x, x * x
        with v1.train.MonitoredSession(hooks=[hook, RememberedSteps()]) as session:
            for value in range(12):
                fed = [np.array(value, np.float32), np.array(value), value][value // 4]
                for fetches, expected in (
                    ({"a": twice, "b": [square]}, {"a": 2 * value, "b": [value**2]}),
                    ((square, x), (value**2, value)),
                ):
                    request = fetches, {x: fed}
                    assert session.run(twice) == 2 * value
                    assert hook.results == expected


@pytest.mark.both_versions
def test_a_releasing_scaffold_initialises_variables_and_leaves_restored_ones_alone(tmp_path):
    found = []
    for _ in range(2):
        with tf.Graph().as_default():
            step, scaffold = v1.train.create_global_step().assign_add(1), ReleasingScaffold()
            with v1.train.MonitoredTrainingSession("", True, str(tmp_path), scaffold) as session:
                found.append(session.run(step))
    assert found == [1, 2]
