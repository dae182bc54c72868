import collections

import numpy as np
import pytest
import tensorflow as tf

from zoo.bridge.session import ReleasingScaffold, RememberedSteps

v1 = tf.compat.v1
Pair = collections.namedtuple("Pair", ["first", "second"])


@pytest.mark.both_versions
def test_remembered_steps_give_each_hook_what_it_asked_for_whatever_it_feeds():
    class Asking(v1.train.SessionRunHook):
        def before_run(self, context):
            return v1.train.SessionRunArgs(*request)

        def after_run(self, context, values):
            self.results = values.results

    with tf.Graph().as_default():
        x, hook = v1.placeholder(tf.float32, []), Asking()
        twice, square, nothing = 2 * x, x * x, tf.no_op()
        with v1.train.MonitoredSession(hooks=[hook, RememberedSteps()]) as session:
            for value in range(12):
                fed = [np.array(value, np.float32), np.array(value), value][value // 4]
                for fetches, expected in (
                    ({"a": twice, "b": [square]}, {"a": 2 * value, "b": [value**2]}),
                    ({"c": twice, "b": (square,)}, {"c": 2 * value, "b": (value**2,)}),
                    ([square, [nothing, square]], [value**2, [None, value**2]]),
                    (Pair(square, twice.name), Pair(value**2, 2 * value)),
                    (collections.OrderedDict(a=square), collections.OrderedDict(a=value**2)),
                    ((square, x), (value**2, value)),
                ):
                    request = fetches, {x: fed}
                    assert session.run(twice) == 2 * value
                    assert hook.results == expected
                    assert type(hook.results) is type(expected)


@pytest.mark.both_versions
def test_a_remembered_step_ends_at_the_end_of_its_input():
    found = []
    with tf.Graph().as_default():
        number = v1.data.make_one_shot_iterator(tf.data.Dataset.range(4)).get_next()
        with v1.train.MonitoredSession(hooks=[RememberedSteps()]) as session:
            while not session.should_stop():
                found.append(session.run(number))
    assert found == [0, 1, 2, 3]


@pytest.mark.both_versions
def test_a_releasing_scaffold_initialises_variables_and_leaves_restored_ones_alone(tmp_path):
    found = []
    for _ in range(2):
        with tf.Graph().as_default():
            step, scaffold = v1.train.create_global_step().assign_add(1), ReleasingScaffold()
            with v1.train.MonitoredTrainingSession("", True, str(tmp_path), scaffold) as session:
                found.append(session.run(step))
    assert found == [1, 2]
