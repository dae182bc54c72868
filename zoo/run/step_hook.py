"""A hook that acts between steps, and not between the micro-batches of one."""

import abc
from typing import Any

import tensorflow as tf

from hooks import signals
from zoo.base.errors import ZooError


class StepHook(tf.compat.v1.train.SessionRunHook, abc.ABC):
    def __init__(self, step: int = 0) -> None:
        self.step = step
        self.has_stopped = False  # set it to end training

    @abc.abstractmethod
    def after_step(self, session: tf.compat.v1.Session, step: int, skipped: bool) -> None:
        """Must bring `self.step` up to date."""

    def begin(self) -> None:
        self._global_step = tf.compat.v1.train.get_global_step()
        self._fetches = tf.compat.v1.train.SessionRunArgs(self._watched())

    def _watched(self) -> Any:
        # A model_fn that has its own optimizer records no update.
        updates = [update for update in signals.updates() if update.step is not None]
        return (updates[0].step, updates[0].closes_step, updates[0].skipped) if updates else ()

    def after_create_session(self, session: tf.compat.v1.Session, coord: Any) -> None:
        # Estimator restarts a session after some storage errors, and the input would then repeat.
        if self.read_step(session) != self.step:
            raise ZooError("the session was interrupted; run the same command again to go on")

    def before_run(self, run_context: Any) -> tf.compat.v1.train.SessionRunArgs:
        return self._fetches

    def after_run(self, run_context: Any, run_values: Any) -> None:
        step, closes_step, skipped = run_values.results or self._own_step(run_context.session)
        if closes_step:
            self.after_step(run_context.session, int(step), bool(skipped))
        if self.has_stopped:
            run_context.request_stop()

    def read_step(self, session: tf.compat.v1.Session) -> int:
        return int(session.run(self._global_step))

    def _own_step(self, session: tf.compat.v1.Session) -> tuple[int, bool, bool]:
        step = self.read_step(session)
        if step == self.step:
            raise ZooError("the train_op must advance the global step; pass it to the optimizer")
        return step, True, False
