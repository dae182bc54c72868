"""Plays episodes with an agent's checkpoints, to score them and to show one."""

import base64
import contextlib
import io
import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.errors import cause_of
from input_fns.features.observation import Observation
from input_fns.sources.environment import Environment
from input_fns.sources.spaces import ACTION, OBSERVATION
from input_fns.sources.stream import batched
from zoo.base import runtime
from zoo.base.errors import ZooError
from zoo.bridge.estimator import ModeKeys
from zoo.bridge.session import prepared_run
from zoo.experience.episodes import Episode, Purpose, episode_seed, observations_of
from zoo.heads.head import Json
from zoo.run.acting import STEPS_TAKEN
from zoo.run.run import Run
from zoo.run.scorer import write_summary
from zoo.run.training_session import session_beside_kernels
from zoo.storage.checkpoints import Weights, Which

_TEST_EPISODES, _AT_ONCE = 100, 32
_MOST_FRAMES, _LONGEST_SIDE = 250, 360

_log = logging.getLogger(__name__)


class Player:
    """It takes the actions that the export would, with no exploration."""

    def __init__(self, run: Run, environment: Environment, weights: Weights = "averaged") -> None:
        if (spaces := run.schema.layout.spaces) is None:
            raise ZooError(f"{run.folder.root}: holds no agent; name the run folder of one")
        environment.require(spaces, run.folder.root)
        self._run, self._environment = run, environment
        self._hparams: Any = run.hparams
        estimator, feature = (
            run.estimator(run.folder.root, weights),
            run.schema.feature(Observation),
        )
        with tf.Graph().as_default():
            tf.compat.v1.train.create_global_step()
            observations = feature.placeholder()
            features = feature.encode({OBSERVATION: observations}, {})
            spec = estimator.model_fn(features, None, ModeKeys.PREDICT, estimator.config)
            self._saver = spec.scaffold.saver or tf.compat.v1.train.Saver()
            self._session = tf.compat.v1.Session(config=session_beside_kernels(run))
        self._act = prepared_run(self._session, [spec.predictions[ACTION]], [observations])

    def restore(self, prefix: str) -> None:
        with self._session.graph.as_default():
            self._saver.restore(self._session, prefix)

    def act(self, observations: np.ndarray) -> np.ndarray:
        return self._act(observations)[0]

    def play(self, prefix: str, purpose: Purpose, seed: int, episodes: int) -> Json:
        self.restore(prefix)
        returns, lengths = np.array(list(self._results(purpose, seed, episodes))).T
        return {
            "step": int(tf.train.load_variable(prefix, "global_step")),
            "mean_return": float(returns.mean()),
            "return_deviation": float(returns.std()),
            "mean_length": float(lengths.mean()),
            "episodes": episodes,
            "environment_steps": int(tf.train.load_variable(prefix, STEPS_TAKEN)),
        }

    def score(self, prefix: str) -> Json:
        """On the validation episodes. The figures also go to eval/."""
        seed, episodes = self._run.config["seed"], self._hparams.validation_episodes
        metrics = self.play(prefix, Purpose.VALIDATION, seed, episodes)
        write_summary(self._run, self._session.graph, metrics)
        return metrics

    def returns_by_chance(self) -> np.ndarray:
        """Of random actions, in the validation episodes."""
        returns = []
        with self._copy() as copy:
            for number in range(self._hparams.validation_episodes):
                episode = self._validation_episode(copy, number)
                copy.action_space.seed(episode.seed + 2**31)  # or both would draw the same numbers
                while not episode.is_over:
                    episode.step(copy.action_space.sample())
                returns.append(episode.total)
        return np.array(returns)

    def _copy(self, **options: Any) -> Any:
        return self._environment.make(self._hparams.episode_limit, **options)

    def _validation_episode(self, copy: Any, number: int) -> Episode:
        seed = episode_seed(Purpose.VALIDATION, self._run.config["seed"], number)
        return Episode(self._environment, copy, seed)

    def _results(self, purpose: Purpose, seed: int, count: int) -> Iterator[tuple[float, int]]:
        """Each episode's return and length."""
        seeds = (episode_seed(purpose, seed, number) for number in range(count))
        with contextlib.ExitStack() as stack:
            copies = [stack.enter_context(self._copy()) for _ in range(min(count, _AT_ONCE))]
            for group in batched(seeds, _AT_ONCE):
                pairs = zip(copies, group, strict=False)
                going = episodes = [Episode(self._environment, *pair) for pair in pairs]
                while going := [one for one in going if not one.is_over]:
                    self._step(going)
                yield from ((one.total, len(one.actions)) for one in episodes)

    def _step(self, episodes: list[Episode]) -> None:
        actions = self.act(observations_of(episodes, self._environment))
        for episode, action in zip(episodes, actions, strict=True):
            episode.step(action)

    def animation(self, prefix: str) -> Json | None:
        """None if the environment cannot be drawn."""
        self.restore(prefix)
        try:
            with runtime.silenced():  # pygame greets, and looks for a sound card
                return self._drawn()
        except Exception as error:  # a model that has learnt must not be lost to a picture
            _log.info("The report has no animation: %s.", cause_of(error))
            return None

    def _drawn(self) -> Json | None:
        from PIL import Image

        with self._copy() as plain:
            if "rgb_array" not in plain.metadata.get("render_modes", ()):
                return None
            episode = self._validation_episode(plain, 0)
            while not episode.is_over:
                self._step([episode])
        stride, frames = -(-len(episode.actions) // _MOST_FRAMES), []
        with self._copy(render_mode="rgb_array") as copy:
            episode = self._validation_episode(copy, 0)
            while True:
                if episode.is_over or len(episode.actions) % stride == 0:
                    frames.append(frame := Image.fromarray(np.asarray(copy.render(), np.uint8)))
                    frame.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
                if episode.is_over:
                    break
                self._step([episode])
            milliseconds = max(20, 1000 * stride // (copy.metadata.get("render_fps") or 30))
        palettes = [one.convert("RGB").quantize(64, Image.Quantize.FASTOCTREE) for one in frames]
        palettes[0].save(
            file := io.BytesIO(),
            "GIF",
            save_all=True,
            append_images=palettes[1:],
            duration=milliseconds,
            loop=0,
        )
        gif = base64.b64encode(file.getvalue()).decode()
        return {"gif": gif, "total": episode.total, "steps": len(episode.actions), "stride": stride}

    def prepare(self) -> None:
        pass

    def close(self) -> None:
        self._session.close()


def test(
    run: Run, data: Any, which: Which, weights: Weights, episodes: int | None, seed: int | None
) -> Json:
    """On episodes that neither training nor validation can have met."""
    if episodes is not None and episodes < 1:
        raise ZooError(f"episodes must be at least 1, not {episodes}")
    environment = Environment(run.config["data"]["source"] if data is None else str(data)[:200])
    player = Player(run, environment, weights)
    with contextlib.closing(player), run.snapshot(which) as checkpoint:
        return player.play(checkpoint.prefix, Purpose.TEST, seed or 0, episodes or _TEST_EPISODES)
