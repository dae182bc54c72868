"""Runs a frozen backbone over the data once, and gives training its vectors from the cache."""

import contextlib
import dataclasses
import functools
import logging
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from hooks import progress
from input_fns import batches
from input_fns.store import vectors
from input_fns.store.order import Order
from input_fns.store.shards import Shards
from zoo.backbones.backbone import TuningHParams
from zoo.bridge.estimator import ModeKeys
from zoo.kernels import library
from zoo.run import cpu_settings
from zoo.run.run import Run
from zoo.run.training_session import session_beside_kernels
from zoo.train_op import adapters
from zoo.train_op.averaging import saved_averages
from zoo.train_op.state import name_of

_BATCH = 16

_log = logging.getLogger(__name__)


def applies_to(run: Run) -> bool:
    hparams = run.hparams
    return isinstance(hparams, TuningHParams) and hparams.is_frozen and bool(run.model.network)


def with_vectors(run: Run, parts: Sequence[Shards]) -> list[Shards]:
    """The first part is the one to train on."""
    with contextlib.closing(_FrozenGraph(run, parts)) as graph:
        seed = run.config["seed"] if run.hparams.shuffle else None
        return vectors.with_vectors(parts, graph.key(), graph.vectors, seed)


class _FrozenGraph:
    def __init__(self, run: Run, parts: Sequence[Shards]) -> None:
        self._run, self._examples = run, sum(part.examples for part in parts)
        hparams, v1 = dataclasses.replace(run.hparams, precision="float32"), tf.compat.v1
        assert run.model.network
        with tf.Graph().as_default():
            library.allow()
            with tf.device("/cpu:0"):
                datasets = (
                    batches.evaluation_input_fn(
                        part, run.schema, batch_size=_BATCH, order=Order()
                    )()
                    for part in parts
                )
                joined = functools.reduce(tf.data.Dataset.concatenate, datasets)
                iterator = v1.data.make_initializable_iterator(joined)
            # It is in training that variables get the checkpoint's weights.
            hidden = run.model.network(iterator.get_next()[0], run.schema, hparams, ModeKeys.TRAIN)
            self._output, self._rows = hidden.frozen, hidden.rows_of_each()
            # Under a checkpoint's own head, a network may pool its tokens in another way.
            self._keeps_head = bool(run.head.outputs_in(hidden.classifier))
            self._start = (v1.tables_initializer(), iterator.initializer)
            self._variables = [
                one for one in v1.global_variables() if one.dtype.is_floating and not one.trainable
            ]
            usual = v1.ConfigProto(allow_soft_placement=True)
            config = session_beside_kernels(run) if library.is_usable() else usual
            self._session = v1.Session(config=config)
        self._load()

    def _load(self) -> None:
        """The weights that the run has, or else those that it will start with."""
        run, donor = self._run, self._run.config["warm_start_from"]
        if run.checkpoints.steps():
            origin = run.snapshot("latest")
        elif run.best_checkpoints.steps():
            origin = run.snapshot("best")
        elif donor:
            origin = Run(donor).snapshot("best")
        else:
            self._session.run([one.initializer for one in self._variables])
            return
        with origin as checkpoint:
            reader = tf.train.load_checkpoint(checkpoint.prefix)
            averages = saved_averages(reader)
            for one in self._variables:
                value = adapters.merged(reader, name_of(one), averages)
                self._session.run(one.initializer, {one.initializer.inputs[1]: value})

    def key(self) -> Any:
        """All that a vector depends on, besides its example."""
        weights = [zlib.crc32(one.tobytes()) for one in self._session.run(self._variables)]
        features = self._run.schema.to_json()["features"]
        return weights, features, self._output.shape[-1], self._keeps_head

    def vectors(self) -> Iterator[np.ndarray]:
        _log.info("The backbone is frozen, so its vectors are computed once, and then cached.")
        cpu_settings.keep_freed_memory()
        return progress.counted(self._each(), self._examples)

    def _each(self) -> Iterator[np.ndarray]:
        for step in self._start:
            self._session.run(step)
        with contextlib.suppress(tf.errors.OutOfRangeError):
            while True:
                output, rows = self._session.run([self._output, self._rows])
                yield from np.split(output, np.cumsum(rows)[:-1])

    def close(self) -> None:
        self._session.close()
