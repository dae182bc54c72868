"""The hook with which an agent acts between its updates, and feeds them what it has gathered."""

import io
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from hooks import signals
from input_fns.features.observation import Observation
from input_fns.sources.spaces import OBSERVATION
from input_fns.store.shards import Tensors
from zoo.bridge.session import prepared_run
from zoo.experience.episodes import ParallelEpisodes
from zoo.experience.experience import MOMENT, NEXT_OBSERVATION, Batch, Experience
from zoo.train_op import state

STEPS_TAKEN = state.PREFIX + signals.ENVIRONMENT_STEPS  # the variable that counts those of training


def features_and_labels(feature: Observation, batch: Tensors) -> tuple[Tensors, Tensors]:
    seen = [name for name in batch if name in (OBSERVATION, NEXT_OBSERVATION)]
    features = {name: feature.encode({OBSERVATION: batch[name]}, {})[OBSERVATION] for name in seen}
    return features, {name: values for name, values in batch.items() if name not in seen}


class ActingHook(tf.compat.v1.train.SessionRunHook):
    """The experience and the unfinished episodes are one string in the checkpoint, an .npz file.

    So they are written, checked and restored together with the weights.
    """

    def __init__(
        self, feature: Observation, experience: Experience, episodes: ParallelEpisodes, seed: int
    ) -> None:
        self._feature, self._experience, self._episodes = feature, experience, episodes
        self._seed, self._batches_taken = seed, 0
        self._batches: Iterator[Batch] = iter(())
        self.outputs: Mapping[str, tf.Tensor] = {}  # the predictions of the model_fn, in training

    def input_fn(self) -> tuple[Tensors, Tensors]:
        self._inputs = {
            name: tf.compat.v1.placeholder(spec.dtype, spec.shape, name)
            for name, spec in self._experience.specs().items()
        }
        self._moment = tf.compat.v1.placeholder_with_default(np.int64(0), [], MOMENT)
        features, labels = features_and_labels(self._feature, self._inputs)
        return features | {MOMENT: self._moment}, labels

    def begin(self) -> None:
        """It must come before the hooks that are to see its gauges."""
        episodes = self._episodes
        signals.record_gauge(signals.ENVIRONMENT_STEPS, lambda: episodes.steps)
        signals.record_gauge(signals.EPISODE_RETURN, lambda: episodes.recent_return)
        for name, gauge in self._experience.gauges().items():
            signals.record_gauge(name, gauge)
        steps = state.create(STEPS_TAKEN, lambda: tf.zeros([], tf.float64))
        self._stored = state.create(f"{state.PREFIX}experience", lambda: tf.constant(""))
        self._file = tf.compat.v1.placeholder(tf.string, [])
        self._store = (
            state.assign(self._stored, self._file),
            state.assign(steps, tf.cast(self._moment, tf.float64)),  # the moment is that count
        )

    def after_create_session(self, session: tf.compat.v1.Session, coord: Any) -> None:
        feeds = [self._inputs[OBSERVATION], self._moment]
        self._act = prepared_run(session, list(self.outputs.values()), feeds)
        if file := session.run(self._stored):
            self._restore(file)

    def _actor(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        outputs = self._act(observations, np.array(self._episodes.steps))
        return dict(zip(self.outputs, outputs, strict=True))

    def _rest_of_the_round(self) -> Iterator[Batch]:
        number, done = divmod(self._batches_taken, self._experience.batches_in_a_round)
        batches = self._experience.batches(np.random.default_rng([self._seed, number]))
        return itertools.islice(batches, done, None)

    def before_run(self, run_context: Any) -> tf.compat.v1.train.SessionRunArgs:
        if self._batches_taken % self._experience.batches_in_a_round == 0:
            self._experience.gather(self._episodes, self._actor)
            self._batches = self._rest_of_the_round()
        self._batches_taken += 1
        feeds = {self._inputs[name]: values for name, values in next(self._batches).items()}
        return tf.compat.v1.train.SessionRunArgs((), feeds)

    def before_saving(self, session: tf.compat.v1.Session) -> None:
        parts = {"episodes": self._episodes.state(), "experience": self._experience.state()}
        arrays: Any = {f"{k}/{name}": x for k, part in parts.items() for name, x in part.items()}
        save = np.savez_compressed if self._feature.space.is_image else np.savez
        save(file := io.BytesIO(), batches_taken=self._batches_taken, **arrays)
        session.run(self._store, {self._file: file.getvalue(), self._moment: self._episodes.steps})

    def _restore(self, file: bytes) -> None:
        with np.load(io.BytesIO(file), allow_pickle=False) as arrays:
            self._batches_taken = int(arrays["batches_taken"])
            for prefix, part in (("episodes/", self._episodes), ("experience/", self._experience)):
                names = (name for name in arrays if name.startswith(prefix))
                part.restore({name.removeprefix(prefix): arrays[name] for name in names})
        self._batches = self._rest_of_the_round()
