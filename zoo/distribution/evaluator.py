"""The evaluator's part: it scores each checkpoint that the chief names, while training goes on."""

import logging

import tensorflow as tf

from zoo.distribution.follower import Follower
from zoo.run.preparation import Prepared
from zoo.run.scorer import Scorer
from zoo.run.stopping import Left, StopRequest

_log = logging.getLogger(__name__)


def work(prepared: Prepared, follower: Follower) -> None:
    run, stop = prepared.run, StopRequest()
    scorer = Scorer(run, prepared.cached.validation)
    done: set[int | None] = {None}
    with stop.listening():
        while True:
            notice = follower.wait_until(
                lambda notice: notice.get("evaluate") not in done or stop.signal_number
            )
            if stop.signal_number is not None:
                raise Left(stop.signal_number)
            step = notice["evaluate"]
            done.add(step)
            metrics = {}
            try:
                metrics = scorer.score(run.checkpoints.prefix(step))
                _log.info("Evaluated step %s.", f"{step:,}")
            except (tf.errors.OpError, ValueError):
                if run.checkpoints.is_whole(step):
                    raise
                _log.warning("%s has gone; leaving it to the chief", run.checkpoints.prefix(step))
            follower.report({"evaluation": metrics}, evaluated=step)
