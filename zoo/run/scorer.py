"""Evaluates one checkpoint after another, without building the graph again for each."""

import contextlib
import math
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.prepare import Evaluation
from zoo.bridge.estimator import Estimator, ModeKeys
from zoo.heads.head import Head, Json
from zoo.run.cpu_settings import release_freed_memory
from zoo.run.run import Run

_BRIEF_SECONDS = 0.02


class Scorer:
    """It calibrates on the validation data and scores that. The figures also go to eval/."""

    def __init__(self, run: Run, data: Evaluation) -> None:
        self._run, self._data = run, data
        self._seconds = math.inf  # of the last evaluation
        self._graph: Future[EvaluationGraph] | None = None

    def prepare(self) -> None:
        """Builds its graph in another thread, while the first steps leave Python idle."""
        if not (self._graph or self._run.model.is_users_own):
            # Making this changes the environment for a moment, which no second thread may do.
            estimator, pool = self._run.estimator(self._run.folder.root), ThreadPoolExecutor(1)
            self._graph = pool.submit(EvaluationGraph, self._run, estimator, self._data)
            pool.shutdown(wait=False)

    def score(self, prefix: str) -> dict[str, Any]:
        run = self._run
        if run.model.is_users_own:  # it may have hooks or a scaffold, which are Estimator's to run
            return run.evaluate(self._data, prefix, record=True)
        results = self._evaluate(prefix)
        metrics = summarised(run, results, self._data, run.head.calibrate(results, run.hparams))
        write_summary(run, self._ready_graph().session.graph, metrics)
        return metrics

    def _evaluate(self, prefix: str) -> dict[str, Any]:
        """One that is brief needs less memory than is worth the time to release."""
        if self._seconds > _BRIEF_SECONDS:
            release_freed_memory()
        began = time.monotonic()
        results = self._ready_graph().evaluate(prefix)
        self._seconds = time.monotonic() - began
        if self._seconds > _BRIEF_SECONDS:
            release_freed_memory()
        return results

    def close(self) -> None:
        graph, self._graph = self._graph, None
        if graph and not graph.exception():
            graph.result().close()

    def _ready_graph(self) -> "EvaluationGraph":
        self.prepare()
        assert self._graph
        return self._graph.result()


class KnownScores:
    """Stands in for a `Scorer` where a model has learnt from every row that could score it."""

    def __init__(self, scores: Json) -> None:
        self._scores = scores

    def score(self, prefix: str) -> dict[str, Any]:
        return self._scores | {"step": int(tf.train.load_variable(prefix, "global_step"))}

    def prepare(self) -> None:
        pass

    def close(self) -> None:
        pass


def write_summary(run: Run, graph: tf.Graph, metrics: Json) -> None:
    scalars = [
        tf.compat.v1.Summary.Value(tag=name, simple_value=value)
        for name, value in metrics.items()
        if name != "step" and not isinstance(value, dict | None)
    ]
    with graph.as_default():
        writer = tf.compat.v1.summary.FileWriterCache.get(run.folder.path("eval"))
    writer.add_summary(tf.compat.v1.Summary(value=scalars), metrics["step"])
    writer.flush()


def summarised(run: Run, results: Json, data: Evaluation, calibration: Json) -> Json:
    """An evaluation as metrics.json keeps it."""
    head = Head.of(run.schema, calibration)
    metrics = head.summarise(results, data)
    return head.figures(metrics) | metrics | ({"calibration": calibration} if calibration else {})


class EvaluationGraph:
    def __init__(self, run: Run, estimator: Estimator, data: Evaluation) -> None:
        v1, config = tf.compat.v1, estimator.config
        with tf.Graph().as_default():
            v1.random.set_random_seed(config.tf_random_seed)
            step = v1.train.create_global_step()
            with tf.device("/cpu:0"):
                self._passes = v1.placeholder(tf.int64, [])
                batches = run.evaluation_input_fn(data)().repeat(self._passes)
                iterator = v1.data.make_initializable_iterator(batches)
            features, labels = iterator.get_next()
            spec = estimator.model_fn(features, labels, ModeKeys.EVAL, config)
            metrics = {**spec.eval_metric_ops, "loss": v1.metrics.mean(spec.loss)}
            self._update = tf.group([update for _, update in metrics.values()])
            self._values = {name: value for name, (value, _) in sorted(metrics.items())}
            self._values["global_step"] = step
            self._totals = v1.local_variables()
            self._reset = v1.local_variables_initializer()
            self._start, self._batches, self._is_endless = iterator.initializer, 0, False
            self._saver = spec.scaffold.saver or v1.train.Saver(sharded=True)
            self.session = v1.Session(config=config.session_config)
            self.session.run(v1.tables_initializer())

    def evaluate(self, prefix: str, totals: Sequence[np.ndarray] = ()) -> dict[str, Any]:
        """It goes on from any `totals`, which are of another model with the same head."""
        with self.session.graph.as_default():
            self._saver.restore(self.session, prefix)
            self.session.run(self._reset)
            for variable, total in zip(self._totals, totals, strict=bool(totals)):
                self.session.run(variable.assign(total))
        self._one_pass()
        return dict(self.session.run(self._values))

    def _one_pass(self) -> None:
        """Starting the input can cost more than a pass, so after the first it is repeated."""
        if not self._batches:
            self.session.run(self._start, {self._passes: 1})
            with contextlib.suppress(tf.errors.OutOfRangeError):
                while True:
                    self.session.run(self._update)
                    self._batches += 1
            return
        if not self._is_endless:
            self.session.run(self._start, {self._passes: -1})
            self._is_endless = True
        for _ in range(self._batches):
            self.session.run(self._update)

    def totals(self) -> list[np.ndarray]:
        """All that the metrics have counted."""
        return list(self.session.run(self._totals))

    def close(self) -> None:
        self.session.close()
