"""What `zoo.train` does in each role."""

import dataclasses
import logging
from collections.abc import Sequence

import tensorflow as tf

from zoo.base.errors import ZooError
from zoo.bridge.install import require_tpu_estimator
from zoo.distribution import asynchronous, evaluator, network, synchronous
from zoo.distribution.chief_loop import ChiefLoop
from zoo.distribution.cluster import EVALUATOR, Cluster
from zoo.distribution.follower import Follower
from zoo.distribution.placement import Placement
from zoo.distribution.team import Team
from zoo.run import gpus, optimisation, preparation, training
from zoo.run.loop import Listener, Loop
from zoo.run.optimisation import Hook, Trainer
from zoo.run.plan import plan_to_resume
from zoo.run.preparation import Prepared
from zoo.run.request import TrainRequest
from zoo.run.run import Run
from zoo.run.stopping import StopRequest
from zoo.run.training import Outcome
from zoo.storage.folder import CONFIG, EXPORTS, RunFolder

_LOOPS = {
    "multi_worker": synchronous.SynchronousLoop,
    "parameter_server": asynchronous.AsynchronousLoop,
}

_log = logging.getLogger(__name__)


def play(request: TrainRequest, placement: Placement) -> Outcome | None:
    """Only the chief has an outcome."""
    placement.check(request.model, request.hparams)
    if placement.tpu and request.time_limit:
        raise ZooError("--time_limit cannot time a TPU's steps; set --train_steps instead")
    is_evaluator = placement.cluster and placement.cluster.me == EVALUATOR
    if request.folds and (placement.tpu or placement.strategy in _LOOPS or is_evaluator):
        raise ZooError("--folds trains on one machine; leave it out, or start a single process")
    if placement.tpu or placement.cluster:
        request = dataclasses.replace(request, is_on_one_machine=False)
    if placement.tpu:
        require_tpu_estimator()
        from zoo.distribution.tpu import TpuTrainer

        return training.train(request, TpuTrainer(placement.tpu, request.summary_every))
    cluster = placement.cluster
    if cluster is None or request.folds:
        return training.train(request, OneMachine(placement))
    network.bypass_proxy(cluster)
    server = None if cluster.me == EVALUATOR else network.start_server(cluster)
    target = server.target if server else ""
    if cluster.me == cluster.chief:
        with Team(cluster, target) as team:
            return training.train(request, _Chief(placement, team, target))
    _follow(request, placement, cluster, target)
    return None


class OneMachine(Trainer):
    def __init__(self, placement: Placement) -> None:
        self._placement = placement

    def take_steps(self, prepared: Prepared, loop: Loop, run_hooks: Sequence[Hook]) -> None:
        options = {}
        if self._placement.strategy == "mirrored":
            _log.info("Mirrored on %s.", ", ".join(self._placement.devices))
            options = synchronous.mirrored(self._placement)
        optimisation.run_steps(prepared, loop.step, [*run_hooks, loop], **options)


class _Chief(OneMachine):
    def __init__(self, placement: Placement, team: Team, target: str) -> None:
        super().__init__(placement)
        self._team, self._target = team, target

    def make_loop(self, prepared: Prepared, on_evaluation: Listener, stop: StopRequest) -> Loop:
        self._stop = stop
        loop = _LOOPS.get(self._placement.strategy, ChiefLoop)
        return loop(prepared, on_evaluation, stop, self._team)

    def take_steps(self, prepared: Prepared, loop: Loop, run_hooks: Sequence[Hook]) -> None:
        placement, team, cluster = self._placement, self._team, self._team.cluster
        team.announce(
            model_dir=prepared.run.folder.root, step=loop.step, replicas=placement.replicas
        )
        hooks = [*run_hooks, loop]
        if placement.strategy == "parameter_server":
            _log.info(
                "Asynchronous, with %d trainers and %d ps.",
                *map(len, (cluster.trainers, cluster.servers)),
            )
            with team.relying_on(cluster.servers, self._stop):
                asynchronous.take_steps(prepared, cluster, loop.step, 0, hooks)
        elif placement.strategy == "multi_worker":
            _log.info("Mirrored on %d replicas in a cluster.", placement.replicas)
            with team.relying_on(cluster.trainers[1:], self._stop):
                synchronous.take_steps(prepared, placement, self._target, loop.step, hooks)
        else:
            super().take_steps(prepared, loop, run_hooks)


def _follow(request: TrainRequest, placement: Placement, cluster: Cluster, target: str) -> None:
    follower = Follower(cluster)
    if not follower.meet_chief(lambda: _has_finished(request)):
        _log.info("%s has already finished.", request.model_dir)
        return
    with follower:
        _log.info("%s has joined %s.", cluster.me.name, cluster.chief.name)
        if cluster.me in cluster.servers:
            asynchronous.serve(follower)
            return
        gpus.announce()
        notice = follower.wait_until(lambda notice: "model_dir" in notice)
        prepared = preparation.join(request, _shared(request.model_dir or notice["model_dir"]))
        if cluster.me == EVALUATOR:
            evaluator.work(prepared, follower)
        elif placement.strategy == "parameter_server":
            asynchronous.work(prepared, follower)
        elif placement.replicas == notice["replicas"]:
            synchronous.work(prepared, placement, follower, target)
        else:
            raise ZooError(
                f"the chief counts {notice['replicas']} replicas and this worker "
                f"{placement.replicas}; give every machine the same TF_CONFIG cluster and GPUs"
            )


def _shared(model_dir: str) -> str:
    if not RunFolder(model_dir).has(CONFIG):
        raise ZooError(
            f"{model_dir}: the chief's run is not here; give every task the same --model_dir, on "
            "a shared disk or in a bucket"
        )
    return model_dir


def _has_finished(request: TrainRequest) -> bool:
    """For a task that starts, or is restarted, after the chief has gone."""
    if request.model_dir is None or not RunFolder(request.model_dir).has(EXPORTS):
        return False
    try:
        run = Run(request.model_dir)
        plan = plan_to_resume(request, run.schema.examples, run.config)
        if 0 < plan.patience <= run.history().evaluations_without_gain():
            return True
        return max(run.checkpoints.steps(), default=0) >= plan.train_steps
    except (ZooError, tf.errors.OpError):
        return False
