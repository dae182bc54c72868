"""Evaluates one checkpoint after another, without building the graph again for each."""

import contextlib
import functools
from typing import Any

import tensorflow as tf

from input_fns.prepare import Evaluation
from zoo.bridge.estimator import ModeKeys
from zoo.heads.head import Head
from zoo.run.cpu_settings import release_freed_memory
from zoo.run.run import Run


class Scorer:
    """It calibrates on the validation data and scores that. The figures also go to eval/."""

    def __init__(self, run: Run, data: Evaluation) -> None:
        self._run, self._data = run, data

    def score(self, prefix: str) -> dict[str, Any]:
        run = self._run
        if run.model.is_users_own:  # it may have hooks or a scaffold, which are Estimator's to run
            return run.evaluate(self._data, prefix, record=True)
        release_freed_memory()
        results = self._graph.evaluate(prefix)
        release_freed_memory()
        calibration = run.head.calibrate(results, run.hparams)
        head = Head.of(run.schema, calibration)
        metrics = head.summarise(results, self._data)
        figures = head.figures(metrics)
        scalars = [
            tf.compat.v1.Summary.Value(tag=name, simple_value=value)
            for name, value in figures.items()
            if name != "step" and value is not None
        ]
        with self._graph.session.graph.as_default():
            writer = tf.compat.v1.summary.FileWriterCache.get(run.folder.path("eval"))
        writer.add_summary(tf.compat.v1.Summary(value=scalars), results["global_step"])
        writer.flush()
        return figures | metrics | ({"calibration": calibration} if calibration else {})

    def close(self) -> None:
        if "_graph" in vars(self):
            vars(self).pop("_graph").session.close()

    @functools.cached_property
    def _graph(self) -> "_EvaluationGraph":
        return _EvaluationGraph(self._run, self._data)


class _EvaluationGraph:
    def __init__(self, run: Run, data: Evaluation) -> None:
        v1, estimator = tf.compat.v1, run.estimator(run.folder.root)
        config = estimator.config
        with tf.Graph().as_default():
            v1.random.set_random_seed(config.tf_random_seed)
            step = v1.train.create_global_step()
            with tf.device("/cpu:0"):
                iterator = v1.data.make_initializable_iterator(run.evaluation_input_fn(data)())
            features, labels = iterator.get_next()
            spec = estimator.model_fn(features, labels, ModeKeys.EVAL, config)
            metrics = {**spec.eval_metric_ops, "loss": v1.metrics.mean(spec.loss)}
            self._update = tf.group([update for _, update in metrics.values()])
            self._values = {name: value for name, (value, _) in sorted(metrics.items())}
            self._values["global_step"] = step
            self._reset = v1.local_variables_initializer(), iterator.initializer
            self._saver = spec.scaffold.saver or v1.train.Saver(sharded=True)
            self.session = v1.Session(config=config.session_config)
            self.session.run(v1.tables_initializer())

    def evaluate(self, prefix: str) -> dict[str, Any]:
        with self.session.graph.as_default():
            self._saver.restore(self.session, prefix)
        self.session.run(self._reset)
        with contextlib.suppress(tf.errors.OutOfRangeError):
            while True:
                self.session.run(self._update)
        return dict(self.session.run(self._values))
