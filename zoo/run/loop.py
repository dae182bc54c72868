"""What happens between steps: saving, evaluating, keeping the best, and stopping.

A kill may come at any moment, so the order of writes is fixed: the checkpoint, its copy in best/,
metrics.json, and only then the removal of older files. `recover` finishes what was cut short.
"""

import logging
import time
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from hooks import signals
from zoo.errors import ZooError
from zoo.run.preparation import Prepared
from zoo.run.stopping import StopRequest

_LONGEST_UNSAVED_SECONDS = 600

Listener = Callable[[int, Mapping[str, Any]], None]

_log = logging.getLogger(__name__)


class Loop(tf.compat.v1.train.SessionRunHook):
    def __init__(self, prepared: Prepared, on_evaluation: Listener, stop: StopRequest) -> None:
        self._run, self._plan = prepared.run, prepared.plan
        self._validation = prepared.validation
        self._on_evaluation = on_evaluation
        self._stop = stop
        self.history = self._run.history()
        self.step = 0
        self.has_stopped = False

    def recover(self) -> None:
        """Finds the last whole checkpoint, and makes the folder as it was when that was saved."""
        checkpoints, best_checkpoints = self._run.checkpoints, self._run.best_checkpoints
        step = checkpoints.newest_whole()
        if step is None and (step := best_checkpoints.newest_whole()) is not None:
            checkpoints.set_aside_after(0)
            checkpoints.copy_from(best_checkpoints, step)
        if step is None and (checkpoints.steps() or best_checkpoints.steps()):
            raise ZooError(
                f"{checkpoints.directory}: all its checkpoints are damaged; restore one, or name "
                "a new --model_dir"
            )
        self.step = step or 0
        checkpoints.set_aside_after(self.step)
        checkpoints.point_to(step)
        self.history.forget_after(self.step)
        self._recover_best()
        has_lost_best = self.history.best is None and self.history.evaluations
        if step and (has_lost_best or (self._is_due() and not self.history.has_evaluated(step))):
            self.history.forget_after(step - 1)
            self._evaluate()

    def _recover_best(self) -> None:
        best, kept = self.history.best, self._run.best_checkpoints
        if best is None and (step := kept.newest_whole()) not in (None, self.step):
            # metrics.json is gone. Score the old best again, or any model would replace it.
            self.history.add(self._run.evaluate(self._validation, kept.prefix(step or 0)))
            self.history.save()
        if best is None or kept.is_whole(best["step"]):
            return
        if self._run.checkpoints.is_whole(best["step"]):
            kept.copy_from(self._run.checkpoints, best["step"])
            return
        _log.warning("the best checkpoint (step %d) is damaged; choosing a new one", best["step"])
        self.history.best = None

    @property
    def has_reached_its_steps(self) -> bool:
        return self.step >= self._plan.train_steps

    @property
    def is_out_of_patience(self) -> bool:
        return 0 < self._plan.patience <= self.history.evaluations_without_gain()

    def begin(self) -> None:
        self._saver = tf.compat.v1.train.Saver(max_to_keep=None)
        self._global_step = tf.compat.v1.train.get_global_step()
        # A model_fn that has its own optimizer records no update.
        watched = [
            (u.step, u.closes_step, u.skipped) for u in signals.updates() if u.step is not None
        ]
        self._fetches = tf.compat.v1.train.SessionRunArgs(watched[0] if watched else ())

    def after_create_session(self, session: tf.compat.v1.Session, coord: Any) -> None:
        # Estimator restarts a session after some storage errors, and the input would then repeat.
        if session.run(self._global_step) != self.step:
            raise ZooError("the session was interrupted; run the same command again to go on")
        self._saved_at = time.monotonic()

    def before_run(self, run_context: Any) -> tf.compat.v1.train.SessionRunArgs:
        return self._fetches

    def after_run(self, run_context: Any, run_values: Any) -> None:
        step, closes_step, skipped = run_values.results or self._own_step(run_context.session)
        if not closes_step:
            return
        self.step = int(step)
        must_stop = self.has_reached_its_steps or self._stop.signal_number is not None
        # Weights that give non-finite steps must not push the good checkpoints out.
        if skipped and not must_stop:
            return
        if must_stop or self._is_due() or self._should_save():
            try:
                self._save(run_context.session)
            except tf.errors.OutOfRangeError as error:
                # Some failed writes have this type, which Estimator takes for the end of the input.
                raise tf.errors.UnknownError(None, None, error.message) from error
            if must_stop or self.is_out_of_patience:
                self.has_stopped = True
                run_context.request_stop()

    def _own_step(self, session: tf.compat.v1.Session) -> tuple[int, bool, bool]:
        step = session.run(self._global_step)
        if step == self.step:
            raise ZooError("the train_op must advance the global step; pass it to the optimizer")
        return step, True, False

    def _is_due(self) -> bool:
        return self.step % self._plan.eval_every == 0 or self.has_reached_its_steps

    def _should_save(self) -> bool:
        every = self._plan.save_every
        is_overdue = time.monotonic() - self._saved_at > _LONGEST_UNSAVED_SECONDS
        return is_overdue or (every is not None and self.step % every == 0)

    def _save(self, session: tf.compat.v1.Session) -> None:
        checkpoints = self._run.checkpoints
        prefix = checkpoints.prefix(self.step)
        self._saver.save(session, prefix, write_meta_graph=False, write_state=False)
        checkpoints.point_to(self.step)
        # After a signal there may be only seconds left; the next start evaluates instead.
        if self._is_due() and (self._stop.signal_number is None or self.has_reached_its_steps):
            self._evaluate()
        checkpoints.keep_only(checkpoints.steps()[-self._plan.keep_checkpoints :])
        self._saved_at = time.monotonic()

    def _evaluate(self) -> None:
        run, history = self._run, self.history
        metrics = run.evaluate(self._validation, run.checkpoints.prefix(self.step), record=True)
        figures = history.add(metrics)
        if history.best and history.best["step"] == self.step:
            run.best_checkpoints.copy_from(run.checkpoints, self.step)
        history.save()
        if history.best:
            run.best_checkpoints.keep_only([history.best["step"]])
        scores = {k: v for k, v in figures.items() if k != "step" and v is not None}
        self._on_evaluation(self.step, scores)
