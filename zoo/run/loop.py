"""What happens between steps: saving, evaluating, keeping the best, and stopping.

A kill may come at any moment, so the order of writes is fixed: the checkpoint, its copy in best/,
metrics.json, and only then the removal of older files. `recover` finishes what was cut short.
"""

import logging
import time
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from zoo.base.errors import ZooError
from zoo.run.preparation import Prepared
from zoo.run.scorer import KnownScores
from zoo.run.step_hook import StepHook
from zoo.run.stopping import StopRequest
from zoo.storage import litter
from zoo.storage.folder import METRICS

_LONGEST_UNSAVED_SECONDS = 600
_SECONDS_TO_REPORT = 2.0

Listener = Callable[[int, Mapping[str, Any]], None]

_log = logging.getLogger(__name__)


class Loop(StepHook):
    def __init__(self, prepared: Prepared, on_evaluation: Listener, stop: StopRequest) -> None:
        super().__init__()
        self._run, self._plan, self._feed = prepared.run, prepared.plan, prepared.feed
        known = prepared.known_scores
        self.scorer = KnownScores(known) if known else self._feed.scorer(self._run)
        self._on_evaluation = on_evaluation
        self._stop = stop
        self._run.folder.set_aside_if_damaged(METRICS)
        self.history = self._run.history()
        self._step_before = 0
        self._has_given_up = self.is_out_of_time = False
        self._made_at, self.start_seconds, self.evaluation_seconds = time.monotonic(), 0.0, 0.0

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
        self._step_before = self.step - 1
        checkpoints.set_aside_after(self.step)
        checkpoints.point_to(step)
        litter.clear(self._run.folder)
        self.history.forget_after(self.step)
        self._recover_best()
        had_best = self.history.evaluations or step in best_checkpoints.steps()
        has_lost_best = had_best and self.history.best is None
        is_owed = self._is_due() and not self.is_out_of_patience
        if step and (has_lost_best or (is_owed and not self.history.has_evaluated(step))):
            self.history.forget_after(step - 1)
            self._evaluate()

    def _recover_best(self) -> None:
        best, kept = self.history.best, self._run.best_checkpoints
        if best is None and (step := kept.newest_whole()) not in (None, self.step):
            # metrics.json is gone. Score the old best again, or any model would replace it.
            self.history.add(self.scorer.score(kept.prefix(step or 0)))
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

    @property
    def _must_stop(self) -> bool:
        has_signal = self._stop.signal_number is not None
        return self.has_reached_its_steps or has_signal or self._has_given_up or self.is_out_of_time

    def begin(self) -> None:
        super().begin()
        self._saver = tf.compat.v1.train.Saver(max_to_keep=None)

    def after_create_session(self, session: tf.compat.v1.Session, coord: Any) -> None:
        super().after_create_session(session, coord)
        self._saved_at = time.monotonic()
        if not session.sess_str:  # in a cluster, another task may be the one that evaluates
            self.scorer.prepare()

    def after_step(self, session: tf.compat.v1.Session, step: int, skipped: bool) -> None:
        self._step_before, self.step = self.step, step
        self._watch_the_time()
        # Weights that give non-finite steps must not push the good checkpoints out.
        if self._must_stop or (not skipped and (self._is_due() or self._should_save())):
            self.save(session)

    def _watch_the_time(self) -> None:
        """An export takes about as long as the start did, since both build the graph."""
        self.start_seconds = self.start_seconds or time.monotonic() - self._made_at
        if limit := self._stop.time_limit:
            needed = self.evaluation_seconds + self.start_seconds + _SECONDS_TO_REPORT
            self.is_out_of_time = limit.left() < needed and not self.has_reached_its_steps

    def save(self, session: tf.compat.v1.Session) -> None:
        """Also evaluates if that is due, and stops if there is a reason to."""
        checkpoints = self._run.checkpoints
        try:
            self._write_checkpoint(session)
            checkpoints.point_to(self.step)
            # After a signal there may be only seconds left; the next start evaluates instead.
            is_last = self.has_reached_its_steps or self.is_out_of_time
            if is_last or (self._is_due() and not self._must_stop):
                began = time.monotonic()
                self._evaluate()
                self.evaluation_seconds = time.monotonic() - began
            checkpoints.keep_only(checkpoints.steps()[-self._plan.keep_checkpoints :])
        except tf.errors.OutOfRangeError as error:
            # Some failed writes have this type, which Estimator takes for the end of the input.
            raise tf.errors.UnknownError(None, None, error.message) from error
        self._saved_at = time.monotonic()
        self.has_stopped = self._must_stop

    def _has_passed(self, every: int) -> bool:
        """Whether a multiple has just gone by. The step jumps where others advance it too."""
        return self.step // every > self._step_before // every

    def _is_due(self) -> bool:
        return self._has_passed(self._plan.eval_every) or self.has_reached_its_steps

    def _should_save(self) -> bool:
        every = self._plan.save_every
        is_overdue = time.monotonic() - self._saved_at > _LONGEST_UNSAVED_SECONDS
        return is_overdue or (every is not None and self._has_passed(every))

    def _write_checkpoint(self, session: tf.compat.v1.Session) -> None:
        self._feed.before_saving(session)
        prefix = self._run.checkpoints.prefix(self.step)
        self._saver.save(session, prefix, write_meta_graph=False, write_state=False)

    def _evaluate(self) -> None:
        self._record(self._score(self.step))

    def _score(self, step: int) -> dict[str, Any]:
        return self.scorer.score(self._run.checkpoints.prefix(step))

    def _record(self, metrics: Mapping[str, Any]) -> None:
        run, history, step = self._run, self.history, metrics["step"]
        figures = history.add(metrics)
        if history.best and history.best["step"] == step:
            run.best_checkpoints.copy_from(run.checkpoints, step)
        history.save()
        if history.best:
            run.best_checkpoints.keep_only([history.best["step"]])
        self._has_given_up = self.is_out_of_patience
        scores = {k: v for k, v in figures.items() if k != "step" and v is not None}
        self._on_evaluation(step, scores)
