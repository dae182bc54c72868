"""The wait for input, in real sessions with many threads, one, and none."""

import itertools
import time

import numpy as np
import pytest
import tensorflow as tf

import hooks
from hooks import journal
from hooks.input_wait import InputWaitTimer
from tests.hooks.tiny import Tiny, v1

THREADS = pytest.mark.parametrize("threads", [0, 1, -1], ids=["pool", "one_thread", "inline"])


def delayed(values, seconds):
    """`values`, after `seconds()` of sleep."""
    zero = tf.numpy_function(lambda: time.sleep(seconds()) or np.float32(0), [], tf.float32)
    return values + tf.reshape(zero, [])


def train(folder, threads, steps, **settings):
    """The fraction of each window of 20 steps that went to waiting, and the kinds of findings."""
    config = v1.ConfigProto(
        inter_op_parallelism_threads=threads, use_per_session_threads=threads == 1
    )
    tiny = Tiny(folder, session_config=config, **settings)
    tiny.train(steps, tiny.monitors(summary_every=20).hooks)
    summaries = journal.read(str(folder), journal.METRICS)[1:]
    kinds = [finding["kind"] for finding in journal.read(str(folder), journal.FINDINGS)]
    return [summary["speed/input_wait_share"] for summary in summaries], kinds


def slow_input(seconds):
    return lambda batches: batches.map(lambda x, y: (delayed(x, seconds), y))


@pytest.mark.both_versions
@THREADS
def test_a_slow_input_is_found(tmp_path, threads):
    fractions, kinds = train(tmp_path, threads, 60, pipeline=slow_input(lambda: 0.05))
    assert min(fractions) > 0.7
    assert kinds == ["starved_input"]


@pytest.mark.both_versions
@THREADS
def test_a_slow_model_is_not_blamed_on_its_input(tmp_path, threads):
    def slow_layer(name, values):
        return delayed(values, lambda: 0.04) if name == "dense1" else values

    fractions, kinds = train(tmp_path, threads, 60, meddle=slow_layer)
    assert max(fractions) < 0.2
    assert kinds == []


def test_an_input_that_stalls_on_one_batch_in_ten_is_found(tmp_path):
    stalls = itertools.cycle([0] * 9 + [0.3])
    _, kinds = train(tmp_path, -1, 120, pipeline=slow_input(lambda: next(stalls)))
    assert kinds == ["starved_input"]


@pytest.mark.both_versions
def test_a_slow_input_is_found_through_a_server(tmp_path):
    server, tiny = tf.distribute.Server.create_local_server(), Tiny(tmp_path)
    with tf.Graph().as_default():
        v1.train.create_global_step()
        batches = tf.data.Dataset.from_tensors(tiny.data).repeat().apply(slow_input(lambda: 0.06))
        spec = tiny.model_fn(*v1.data.make_one_shot_iterator(batches).get_next(), "train")
        doctor = hooks.DoctorHook(tmp_path, loss=spec.loss)
        with v1.train.MonitoredTrainingSession(server.target, hooks=[doctor]) as session:
            for _ in range(50):
                session.run(spec.train_op)
    (finding,) = journal.read(str(tmp_path), journal.FINDINGS)
    assert finding["kind"] == "starved_input"


def test_the_hooks_add_no_input_to_an_op_of_the_model(tmp_path):
    class Edges(v1.train.SessionRunHook):
        def begin(self):
            operations = v1.get_default_graph().get_operations()
            self.by_op = {op.name: list(op.node_def.input) for op in operations}

    before, after = Edges(), Edges()
    Tiny(tmp_path).train(1, [before, *hooks.Monitors(tmp_path, batch_size=1).hooks, after])
    assert before.by_op.items() < after.by_op.items()


def simulate(waits, computing=0.002, ops=400):
    """The timer's figure for each run, and how many runs it traced."""
    with tf.Graph().as_default():
        timer = InputWaitTimer([tf.no_op("input")], is_remote=False)
    found, traces = [], 0
    for wait in waits:
        metadata = v1.RunMetadata()
        if timer.needs_trace:
            traces += 1
            nodes = [{"node_name": "input", "op_end_rel_micros": round(wait * 1e6)}]
            metadata.step_stats.dev_stats.add(node_stats=nodes + [{}] * ops)
        found.append(timer.measure([wait + computing], metadata))
    return found, traces


@pytest.mark.parametrize("wait", [0.0001, 0.006])
def test_a_steady_wait_is_measured_from_few_traces(wait):
    found, traces = simulate([wait] * 5000)
    assert found == pytest.approx([wait] * 5000)
    assert traces < 60


def test_one_late_batch_does_not_speak_for_the_others():
    found, _ = simulate([0.05] + [0.0] * 200)
    assert sum(found) == pytest.approx(0.05)


def test_a_small_wait_is_found_once_the_prefetched_batches_are_gone():
    found, _ = simulate([0.0] * 3 + [0.0005] * 50)
    assert found[25:] == pytest.approx([0.0005] * 28)


def test_an_input_that_has_caught_up_is_soon_cleared():
    found, _ = simulate([0.05] * 50 + [0.0] * 50)
    assert not any(found[55:])
