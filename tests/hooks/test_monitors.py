"""What the hooks write, against NumPy and TensorBoard's own readers."""

import inspect
import json
import types

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.plugins.hparams import metadata

import hooks
from hooks import journal, training_monitor
from tests.hooks.tiny import BATCH, AtStep, Killed, Tiny, board, estimator, kill_at, made_up, v1
from zoo.bridge.estimator import EstimatorSpec

RATE, CLIP = 0.1, 0.4


def by_hand(tiny, steps):
    """Clipped SGD in NumPy. For each step: loss, gradients, activations, and weights after it."""
    weights = {
        f"{layer}/{part}": value.astype(np.float64)
        for layer, pair in tiny.initial().items()
        for part, value in zip(("kernel", "bias"), pair, strict=True)
    }
    for step in range(steps):
        x, y = (array[step * BATCH :][:BATCH] for array in tiny.data)
        hidden = np.maximum(x @ weights["dense1/kernel"] + weights["dense1/bias"], 0)
        odds = np.exp(hidden @ weights["logits/kernel"] + weights["logits/bias"])
        probabilities = odds / odds.sum(1, keepdims=True)
        error = (probabilities - np.eye(2)[y]) / BATCH
        back = error @ weights["logits/kernel"].T * (hidden > 0)
        gradients = dict(
            zip(weights, (x.T @ back, back.sum(0), hidden.T @ error, error.sum(0)), strict=True)
        )
        norm = np.sqrt(sum(np.square(g).sum() for g in gradients.values()))
        scale = RATE * (min(1, CLIP / norm) if tiny.records else 1)
        before, weights = weights, {n: w - scale * gradients[n] for n, w in weights.items()}
        loss = -np.log(probabilities[np.arange(BATCH), y]).mean()
        yield types.SimpleNamespace(
            loss=loss, gradients=gradients, norm=norm, hidden=hidden, before=before, after=weights
        )


def assert_describes(histogram, values):
    values = np.ravel(values)
    assert histogram.num == values.size
    found = (histogram.min, histogram.max, histogram.sum, histogram.sum_squares)
    expected = (values.min(), values.max(), values.sum(), np.square(values).sum())
    assert found == pytest.approx(expected, rel=1e-3, abs=1e-5)
    counts = np.bincount(np.searchsorted(histogram.bucket_limit, values), minlength=1)
    assert histogram.bucket == counts.tolist()


def scalars(reader, tag):
    return {event.step: event.value for event in reader.Scalars(tag)}


@pytest.fixture(scope="module", params=[True, False], ids=["recorded", "found"])
def run(request, tmp_path_factory):
    tiny = Tiny(
        tmp_path_factory.mktemp("run"),
        hidden=(16,),
        optimizer=v1.train.GradientDescentOptimizer,
        learning_rate=RATE,
        records=request.param,
        clip=CLIP,
    )
    hparams = {"learning_rate": RATE, "hidden": [16], "shuffle": False, "train_only": None}
    monitors = tiny.monitors(summary_every=4, histogram_every=5, hparams=hparams)
    tiny.train(14, monitors.hooks)
    monitors.record_evaluation(14, tiny.evaluate(made_up(50, seed=1)))
    expected = dict(enumerate(by_hand(tiny, 14), 1))
    return types.SimpleNamespace(tiny=tiny, board=board(tiny.model_dir), expected=expected)


@pytest.mark.both_versions
def test_every_variable_has_histograms_that_match_numpy(run):
    for name in run.expected[1].gradients:
        gradients, weights = (run.board.Histograms(f"{k}/{name}") for k in ("gradients", "weights"))
        assert [event.step for event in gradients] == [1, 5, 10]
        for gradient, weight in zip(gradients, weights, strict=True):
            assert_describes(gradient.histogram_value, run.expected[gradient.step].gradients[name])
            assert_describes(weight.histogram_value, run.expected[weight.step].after[name])


def test_figures_by_layer_match_numpy(run):
    tenth = run.expected[10]
    assert_describes(run.board.Histograms("activations/dense1")[-1].histogram_value, tenth.hidden)
    assert scalars(run.board, "zero_share/dense1")[10] == pytest.approx((tenth.hidden == 0).mean())
    old, new = tenth.before["dense1/kernel"], tenth.after["dense1/kernel"]
    ratio = np.linalg.norm(new - old) / np.linalg.norm(old)
    assert scalars(run.board, "update_ratio/dense1/kernel")[10] == pytest.approx(ratio, rel=1e-3)
    norm = np.sqrt(sum(np.square(weights).sum() for weights in tenth.after.values()))
    assert scalars(run.board, "parameter_norm")[10] == pytest.approx(norm)


@pytest.mark.both_versions
def test_scalars_match_numpy(run):
    losses = {step: run.expected[step].loss for step in (1, 4, 8, 12, 14)}
    assert scalars(run.board, "loss/total") == pytest.approx(losses, rel=1e-5)
    every = [each.loss for each in run.expected.values()]
    smoothed = np.average(every, weights=0.95 ** np.arange(14)[::-1])
    assert scalars(run.board, "loss/total_smoothed")[14] == pytest.approx(smoothed, rel=1e-5)
    for step, norm in scalars(run.board, "gradient_norm/before_clipping").items():
        assert norm == pytest.approx(run.expected[step].norm, rel=1e-5)
    assert 0 < scalars(run.board, "speed/input_wait_share")[14] <= 1
    if run.tiny.records:
        clipped = np.mean([run.expected[step].norm > CLIP for step in range(9, 13)])
        assert scalars(run.board, "steps/clipped_share")[12] == clipped
        assert scalars(run.board, "gradient_norm/after_clipping")[1] == pytest.approx(CLIP)
        assert scalars(run.board, "learning_rate")[14] == pytest.approx(RATE)


def test_json_lines_hold_the_same_figures(run):
    text = (run.tiny.model_dir / "metrics.jsonl").read_text()
    *trained, evaluated = map(json.loads, text.splitlines())
    losses = {record["step"]: record["loss/total"] for record in trained}
    assert losses == pytest.approx(scalars(run.board, "loss/total"))
    assert evaluated.keys() == {"kind", "step", "loss", "accuracy"}
    assert evaluated["accuracy"] == scalars(board(run.tiny.model_dir / "eval"), "accuracy")[14]


def test_the_hparams_tab_gets_the_hparams_and_the_evaluations(run):
    (content,) = run.board.PluginTagToContent("hparams").values()
    hparams = metadata.parse_session_start_info_plugin_data(content).hparams
    assert hparams["learning_rate"].number_value == RATE
    assert hparams["hidden"].string_value == "[16]"
    assert hparams["shuffle"].HasField("bool_value")
    assert list(scalars(run.board, "evaluation/accuracy")) == [14]


@pytest.mark.both_versions
@pytest.mark.parametrize("records", [True, False])
def test_hooks_change_no_bit_of_the_result(tmp_path, records):
    def dropout(_, values):
        return tf.nn.dropout(values, 0.1)

    bare, watched = (Tiny(tmp_path / n, records=records, clip=1.0, meddle=dropout) for n in "ab")
    bare.train(30, [])
    watched.train(30, watched.monitors(histogram_every=3, profile_steps=(4, 5)).hooks)
    for name in bare.estimator.get_variable_names():
        one, other = (each.estimator.get_variable_value(name) for each in (bare, watched))
        assert one.tobytes() == other.tobytes(), name


def test_an_ordinary_step_computes_nothing_for_the_histograms(tmp_path):
    def heavy_ops(folder, using):
        Tiny(folder).train(8, [*using, hooks.ProfilerHook(folder, 4, 5)])
        spans = json.loads((folder / "profile" / "steps-4-5.json").read_text())["traceEvents"]
        names = [(span["args"].get("step"), span["name"]) for span in spans]
        heavy = ("MatMul", "Relu", "All")
        return [sum(s == step and any(h in n for h in heavy) for s, n in names) for step in (4, 5)]

    bare = heavy_ops(tmp_path / "a", [])
    watched = heavy_ops(
        tmp_path / "b", hooks.Monitors(tmp_path / "b", batch_size=1, histogram_every=5).hooks
    )
    assert 0 < bare[0] == watched[0] < watched[1]


@pytest.mark.both_versions
def test_the_ops_that_the_hooks_add_to_a_step_do_not_grow_with_the_model(tmp_path):
    class Counter(v1.train.SessionRunHook):
        def before_run(self, run_context):
            return v1.train.SessionRunArgs((), options=v1.RunOptions(output_partition_graphs=True))

        def after_run(self, run_context, run_values):
            graphs = run_values.run_metadata.partition_graphs
            self.ops = sum(node.name.startswith("hooks") for g in graphs for node in g.node)

    counters = {layers: Counter() for layers in (1, 12)}
    for layers, counter in counters.items():
        tiny = Tiny(tmp_path / str(layers), hidden=(4,) * layers, records=True)
        tiny.train(3, [*tiny.monitors().hooks, counter])
    assert 0 < counters[1].ops == counters[12].ops < 15


def test_training_uses_two_sets_of_fetches(tmp_path, monkeypatch):
    seen, real = set(), v1.Session.run

    def spy(self, fetches, *args, **kwargs):
        if isinstance(fetches, dict) and "caller" in fetches:
            flat = [leaf for each in fetches.values() for leaf in tf.nest.flatten(each)]
            seen.add(frozenset(leaf.name for leaf in flat))
        return real(self, fetches, *args, **kwargs)

    monkeypatch.setattr(v1.Session, "run", spy)
    tiny = Tiny(tmp_path, records=True)
    tiny.train(30, tiny.monitors(summary_every=3, histogram_every=7).hooks)
    assert len(seen) == 2


def test_a_sparse_gradient_is_described_as_its_dense_sum_and_never_made_dense(tmp_path):
    rows, ids = 200_000, np.array([5, 9, 5, 5])

    def model_fn(features, mode):
        table = v1.get_variable("embedding/table", [rows, 2], initializer=v1.ones_initializer())
        loss = tf.reduce_sum(tf.gather(table, features) * [1.5, -0.3])
        train_op = v1.train.GradientDescentOptimizer(0.1).minimize(loss, v1.train.get_global_step())
        return EstimatorSpec(mode, loss=loss, train_op=train_op)

    class LargestGradient(v1.train.SessionRunHook):
        def after_create_session(self, session, coord):
            sums = [op for op in session.graph.get_operations() if op.type == "UnsortedSegmentSum"]
            self.rows = [len(session.run(op.outputs[0])) for op in sums]

    largest = LargestGradient()
    using = [hooks.HistogramHook(tmp_path), largest]
    estimator(model_fn, tmp_path).train(lambda: tf.constant(ids), using, steps=1)
    dense = np.zeros((rows, 2))
    np.add.at(dense, ids, [1.5, -0.3])
    (event,) = board(tmp_path).Histograms("gradients/embedding/table")
    histogram = event.histogram_value
    assert (histogram.num, histogram.max) == (dense.size, dense.max())
    assert histogram.sum_squares == pytest.approx(np.square(dense).sum())
    assert max(histogram.bucket) == (dense == 0).sum()
    assert largest.rows == [2]


def test_activations_in_bfloat16_are_read_and_those_inside_a_loop_are_passed_over(tmp_path):
    def meddle(name, values):
        hooks.record_activation(name, tf.nn.relu(tf.cast(values, tf.bfloat16)), rectified=True)

        def body(inner):
            hooks.record_activation("inside", inner)
            return [inner]

        return tf.while_loop(lambda _: True, body, [values], maximum_iterations=1)[0]

    tiny = Tiny(tmp_path, hidden=(4,), meddle=meddle)
    tiny.train(2, tiny.monitors().hooks)
    reader = board(tmp_path)
    assert reader.Histograms("activations/dense1")[0].histogram_value.num == BATCH * 4
    assert "activations/inside" not in reader.Tags()["histograms"]


def test_time_that_other_hooks_take_does_not_count_against_speed(tmp_path, monkeypatch):
    clock = types.SimpleNamespace(now=0.0)

    def tick(seconds=0.5):
        clock.now += seconds
        return clock.now

    monkeypatch.setattr(training_monitor, "time", types.SimpleNamespace(perf_counter=tick))
    tiny = Tiny(tmp_path)
    tiny.train(10, [AtStep(lambda _: tick(1000)), *tiny.monitors().hooks])
    assert scalars(board(tmp_path), "speed/examples_per_second") == {10: BATCH / 0.5}


@pytest.mark.both_versions
def test_after_a_kill_and_a_resume_no_curve_has_a_doubled_or_backward_step(tmp_path):
    tiny = Tiny(tmp_path, save_every=10)

    def train(*more):
        monitors = tiny.monitors(summary_every=2, histogram_every=4, hparams={"a": 1})

        def evaluate(step):
            if step % 10 == 0:
                monitors.record_evaluation(step, tiny.evaluate(made_up(20)))

        tiny.train(30, [*monitors.hooks, AtStep(evaluate), *more])
        return monitors

    with pytest.raises(Killed):
        train(kill_at(27))
    # The newest checkpoint is lost as well, and the kill tears each file's last record.
    v1.train.update_checkpoint_state(str(tmp_path), "model.ckpt-10")
    for path in [*tmp_path.glob("*.jsonl"), *tmp_path.glob("*.hooks")]:
        path.write_bytes(path.read_bytes() + b'{"kind": "tr')
    train().record_evaluation(30, tiny.evaluate(made_up(20)))

    main, evaluations = board(tmp_path), board(tmp_path / "eval")
    summarised = [1, *range(2, 31, 2)]
    assert [event.step for event in main.Scalars("loss/total")] == summarised
    assert [event.step for event in main.Histograms("gradients/dense1/bias")] == [
        1,
        *range(4, 30, 4),
    ]
    assert [event.step for event in main.Scalars("evaluation/loss")] == [10, 20, 30]
    assert [event.step for event in evaluations.Scalars("accuracy")] == [10, 20, 30]
    assert len(main.Tensors("_hparams_/session_start_info")) == 1
    records = [json.loads(line) for line in (tmp_path / "metrics.jsonl").read_text().splitlines()]
    assert [record["step"] for record in records if record["kind"] == "train"] == summarised
    assert [record["step"] for record in records if record["kind"] != "train"] == [10, 20, 30]
    assert [r["step"] for r in journal.read(str(tmp_path), journal.LAYERS)] == [1, *range(4, 30, 4)]


def test_only_the_chief_writes(tmp_path, capsys):
    monitors = hooks.Monitors(tmp_path, batch_size=1, profile_steps=(1, 2), is_chief=False)
    monitors.record_evaluation(1, {"loss": 1.0})
    assert (monitors.hooks, list(tmp_path.iterdir()), capsys.readouterr().err) == ([], [], "")


def test_the_single_hooks_work_side_by_side(tmp_path):
    using = [
        hooks.SummaryHook(tmp_path, batch_size=BATCH, every=3, loss="Mean:0"),
        hooks.HistogramHook(tmp_path, every=2),
        hooks.HParamsHook(tmp_path, {"depth": 2}),
        hooks.JsonLinesHook(tmp_path, every=5),
        hooks.DoctorHook(tmp_path),
        hooks.ProgressHook(),
    ]
    Tiny(tmp_path).train(6, using)
    reader = board(tmp_path)
    assert list(scalars(reader, "loss/total")) == [1, 3, 6]
    assert [event.step for event in reader.Histograms("gradients/logits/bias")] == [1, 2, 4, 6]
    assert reader.PluginTagToContent("hparams")
    assert [record["step"] for record in journal.read(str(tmp_path), journal.METRICS)] == [1, 5, 6]


def test_the_hooks_work_with_op_determinism_on(tmp_path):
    enable = tf.config.experimental.enable_op_determinism
    enable()
    try:
        tiny = Tiny(tmp_path)
        tiny.train(4, tiny.monitors().hooks)
    finally:
        inspect.getmodule(enable).disable_op_determinism()  # It has no public name.
    assert list(scalars(board(tmp_path), "loss/total")) == [1, 4]
    assert list(scalars(board(tmp_path), "speed/input_wait_share")) == [4]
