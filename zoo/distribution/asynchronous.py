"""Workers that each take batches of their own, and update variables on parameter servers.

The chief posts a `limit`, the step of its next evaluation, and the workers wait there. Without it
they would run through a short job, and past an early stop, while the chief evaluates.
"""

import logging
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from input_fns.batches import Worker
from zoo.base.errors import ZooError
from zoo.distribution.chief_loop import ChiefLoop
from zoo.distribution.cluster import Cluster
from zoo.distribution.ending import RESTART, listed
from zoo.distribution.follower import CutShort, Follower
from zoo.run import optimisation
from zoo.run.preparation import Prepared
from zoo.run.step_hook import StepHook
from zoo.run.stopping import Left, StopRequest
from zoo.run.training_session import training_estimator

_HEAD_START_SECONDS = 60
_UNFINISHED = "model.ckpt-unfinished"

_log = logging.getLogger(__name__)


def take_steps(
    prepared: Prepared, cluster: Cluster, step: int, taken: int, hooks: Sequence[optimisation.Hook]
) -> None:
    """The job began at `step`, and this trainer has since had `taken` batches."""
    run, worker = prepared.run, Worker(cluster.position, len(cluster.trainers), taken)
    estimator = training_estimator(run, tf_config=cluster.tf_config())
    batches = prepared.cached.input_fn(run, step, worker)
    estimator.train(batches, list(hooks))


class AsynchronousLoop(ChiefLoop):
    _own_steps = 0
    _limit = 0

    def steps_in_this_job(self) -> Sequence[int]:
        workers = self._team.cluster.trainers[1:]
        return [self._own_steps, *(self._team.read(w.name).get("steps", 0) for w in workers)]

    def after_create_session(self, session: tf.compat.v1.Session, coord: Any) -> None:
        if self._limit:
            raise ZooError(f"lost a parameter server; {RESTART}")
        super().after_create_session(session, coord)
        team = self._team
        team.announce(limit=self.step)  # the variables have their values
        late = team.wait_for(
            team.cluster.trainers[1:],
            lambda worker: bool(
                {"is_ready", "ending"} & set(team.entry(worker)) or self._must_stop
            ),
            _HEAD_START_SECONDS,
        )
        if late:
            _log.warning("starting without %s, which may still join", listed(late))
        self._move_limit()

    def after_step(self, session: tf.compat.v1.Session, step: int, skipped: bool) -> None:
        self._own_steps += 1
        for server in self._team.cluster.servers:
            if signal_number := self._team.entry(server).get("signal"):
                self._stop.signal_number = signal_number
        step = self.read_step(session)
        while True:
            limit = self._limit
            super().after_step(session, step, skipped)
            self._move_limit()
            # While the chief saved and evaluated, the workers may have reached the next limit.
            if self.has_stopped or limit == self._limit:
                return
            if (step := self.read_step(session)) < self._limit:
                return

    def _write_checkpoint(self, session: tf.compat.v1.Session) -> None:
        """The step may move on meanwhile, so the checkpoint is named once it is written."""
        self._move_limit(only_to_halt=True)
        prefix = self._run.folder.path(_UNFINISHED)
        self._saver.save(session, prefix, write_meta_graph=False, write_state=False)
        self.step = self._run.checkpoints.adopt(prefix)
        self._move_limit()

    def _move_limit(self, only_to_halt: bool = False) -> None:
        every = self._plan.eval_every
        limit = min((self.step // every + 1) * every, self._plan.train_steps)
        if self._must_stop:
            limit = -1
        if limit != self._limit and (self._must_stop or not only_to_halt):
            self._limit = limit
            self._team.announce(limit=limit)


class _SessionLost(Exception):
    """Estimator has made a new session, whose input would begin again."""


class _Pace(StepHook):
    """Keeps a worker below the limit, and tells the chief of each step."""

    def __init__(self, follower: Follower, stop: StopRequest, taken: int) -> None:
        super().__init__()
        self._follower, self._stop = follower, stop
        self.taken = taken

    def begin(self) -> None:
        super().begin()
        self._has_session = False
        # Estimator would look for the variables only twice a minute.
        self._follower.wait_until(lambda notice: "limit" in notice or self._stop.signal_number)
        self._leave_on_signal()

    def after_create_session(self, session: tf.compat.v1.Session, coord: Any) -> None:
        if self._has_session:
            raise _SessionLost
        self._has_session = True
        self._follower.report(is_ready=True)
        self._wait_for_room(session)

    def after_step(self, session: tf.compat.v1.Session, step: int, skipped: bool) -> None:
        self.taken += 1
        self._follower.report(steps=self.taken)
        self._wait_for_room(session)

    def _wait_for_room(self, session: tf.compat.v1.Session) -> None:
        self.step = self.read_step(session)
        while self.step >= self._follower.notice["limit"] and not self._stop.signal_number:
            self._follower.wait_until(lambda n: self.step < n["limit"] or self._stop.signal_number)
            self.step = self.read_step(session)
        self._leave_on_signal()

    def _leave_on_signal(self) -> None:
        if self._stop.signal_number is not None:
            raise Left(self._stop.signal_number)


def work(prepared: Prepared, follower: Follower) -> None:
    """A worker's part. It may leave and come back, and then goes on with its next batch."""
    stop = StopRequest()
    pace = _Pace(follower, stop, follower.earlier.get("steps", 0))
    with stop.listening():
        try:
            while True:
                try:
                    take_steps(
                        prepared, follower.cluster, follower.notice["step"], pace.taken, [pace]
                    )
                except _SessionLost:
                    continue
                raise CutShort(pace.step)
        finally:
            _log.info("This worker applied %s steps.", f"{pace.taken:,}")


def serve(follower: Follower) -> None:
    """A parameter server's part. On a signal it stays until the chief has saved its variables."""
    follower.wait_until(lambda notice: "limit" in notice)
    stop = StopRequest()
    with stop.listening():
        follower.wait_until(lambda _: stop.signal_number)
        follower.report(signal=stop.signal_number)
        follower.wait_for_end()
