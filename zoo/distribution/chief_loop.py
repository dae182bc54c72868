"""The chief's loop: it hands evaluations to the evaluator, and records who did what."""

import logging
import time
from collections.abc import Sequence

import tensorflow as tf

from zoo.distribution.cluster import EVALUATOR
from zoo.distribution.network import POLL_SECONDS
from zoo.distribution.team import Team
from zoo.run.loop import Listener, Loop
from zoo.run.preparation import Prepared
from zoo.run.stopping import StopRequest
from zoo.storage.folder import WORKERS

_log = logging.getLogger(__name__)


class ChiefLoop(Loop):
    """Training goes on while the evaluator works, but no further than the next checkpoint.

    So only the newest checkpoint can lack its evaluation, as on one machine, and the evaluator's
    is never removed.
    """

    def __init__(
        self, prepared: Prepared, on_evaluation: Listener, stop: StopRequest, team: Team
    ) -> None:
        super().__init__(prepared, on_evaluation, stop)
        self._team = team
        self._awaited: int | None = None
        self._is_training = False
        self._run.folder.set_aside_if_damaged(WORKERS)
        self._work = self._run.folder.read_record(WORKERS)
        self._earlier_steps = dict(self._work.get("steps", {}))

    def steps_in_this_job(self) -> Sequence[int]:
        """For each trainer. A synchronous step cannot end without every one of them."""
        return [self.step - self._first_step] * len(self._team.cluster.trainers)

    def begin(self) -> None:
        super().begin()
        self._first_step = self.step
        self._is_training = True

    def after_step(self, session: tf.compat.v1.Session, step: int, skipped: bool) -> None:
        self._collect(wait=False)
        super().after_step(session, step, skipped)

    def save(self, session: tf.compat.v1.Session) -> None:
        self._collect(wait=True)
        super().save(session)
        steps = self._work.setdefault("steps", {})
        for member, count in zip(
            self._team.cluster.trainers, self.steps_in_this_job(), strict=True
        ):
            steps[member.name] = self._earlier_steps.get(member.name, 0) + int(count)
        self._run.folder.write_json(WORKERS, self._work)

    def _evaluate(self) -> None:
        if self._is_training and not self._must_stop and self._team.is_present(EVALUATOR):
            self._awaited = self.step
            self._team.announce(evaluate=self.step)
        else:
            self._count_evaluation(self._team.cluster.chief.name)
            super()._evaluate()

    def _collect(self, wait: bool) -> None:
        step, team = self._awaited, self._team
        if step is None:
            return
        while team.entry(EVALUATOR).get("evaluated") != step and team.is_present(EVALUATOR):
            if not wait or self._stop.signal_number is not None:
                return
            time.sleep(POLL_SECONDS / 10)
        metrics = team.read("evaluation")
        if metrics.get("step") == step:
            self._count_evaluation(EVALUATOR.name)
        elif self._stop.signal_number is None:
            _log.warning("the evaluator gave no result for step %s; evaluating here", f"{step:,}")
            self._count_evaluation(team.cluster.chief.name)
            metrics = self._score(step)
        else:
            return
        self._awaited = None
        self._record(metrics)

    def _count_evaluation(self, name: str) -> None:
        counts = self._work.setdefault("evaluations", {})
        counts[name] = counts.get(name, 0) + 1
