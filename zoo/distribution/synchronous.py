"""Replicas that share each batch and apply the same update: on one machine, or on several."""

import logging
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from zoo.base.errors import ZooError
from zoo.bridge.estimator import Estimator, EstimatorSpec
from zoo.distribution.chief_loop import ChiefLoop
from zoo.distribution.follower import CutShort, Follower
from zoo.distribution.placement import Placement
from zoo.run import optimisation
from zoo.run.preparation import Prepared
from zoo.run.run import Run
from zoo.run.step_hook import StepHook
from zoo.run.stopping import SIGNALS, StopRequest
from zoo.run.training_session import training_estimator

_CHIEF_HAS_STOPPED = -1
_REASONS = (_CHIEF_HAS_STOPPED, *map(int, SIGNALS))

_log = logging.getLogger(__name__)


def mirrored(placement: Placement) -> dict[str, Any]:
    """The options of a `RunConfig` for the devices of this machine."""
    devices = placement.devices
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    reduction = None  # TensorFlow's choice
    if devices[0].startswith("/cpu"):
        config.device_count["CPU"] = len(devices)
        reduction = tf.distribute.ReductionToOneDevice()
    with tf.Graph().as_default():  # the eager context has one CPU, and cannot be given another
        strategy = tf.compat.v1.distribute.MirroredStrategy(devices, reduction)
    return {"train_distribute": strategy, "session_config": config}


def take_steps(
    prepared: Prepared,
    placement: Placement,
    target: str,
    step: int,
    hooks: Sequence[optimisation.Hook],
) -> None:
    """One trainer's part in `multi_worker`. `target` is its own server."""
    with tf.Graph().as_default():  # eagerly, the strategy would start a second server
        estimator = _multi_worker_estimator(prepared.run, placement, target)
        batches = prepared.cached.input_fn(prepared.run, step)
        estimator.train(batches, [*hooks, _EveryBroadcast()])


def _multi_worker_estimator(run: Run, placement: Placement, target: str) -> Estimator:
    """Each trainer initialises its own copy of the variables, so to Estimator each is a chief."""
    assert placement.cluster
    place = placement.cluster.tf_config()
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
        tf.train.ClusterSpec(place["cluster"]),
        task_type=place["task"]["type"],
        task_id=place["task"]["index"],
        num_accelerators={"GPU": sum("gpu" in device for device in placement.devices)},
        rpc_layer="grpc",
    )
    # The model_fn is told its true place.
    true = training_estimator(run, tf_config=place)

    def model_fn(features: Any, labels: Any, mode: str) -> EstimatorSpec:
        spec = true.model_fn(features, labels, mode, true.config)
        return spec if true.config.is_chief else spec._replace(training_chief_hooks=())

    strategy = tf.compat.v1.distribute.experimental.MultiWorkerMirroredStrategy(
        cluster_resolver=resolver
    )
    # The input is endless, so the workers need not agree at each step that all have a batch.
    strategy.extended.experimental_enable_get_next_as_optional = False
    config = run.estimator_config(
        run.folder.root, tf_config={"session_master": target}, train_distribute=strategy
    )
    return Estimator(model_fn, config=config)


class _EveryBroadcast(tf.compat.v1.train.SessionRunHook):
    """Has all trainers run each broadcast of a first value, as they must.

    A warm start replaces a variable's initializer. The chief may then still send the old value,
    which an average begins with, and would wait for ever for the workers to receive it.
    """

    def begin(self) -> None:
        operations = tf.compat.v1.get_default_graph().get_operations()
        broadcasts = [op for op in operations if op.type.startswith("CollectiveBcast")]
        start = tf.group(tf.compat.v1.global_variables_initializer(), broadcasts)
        tf.compat.v1.add_to_collection(tf.compat.v1.GraphKeys.INIT_OP, start)


class _Vote:
    """After each step the trainers add up their reasons to stop, so that all stop together."""

    def __init__(self) -> None:
        """Adds the ops, within the strategy's scope."""
        strategy = tf.distribute.get_strategy()
        self._ballot = tf.compat.v1.placeholder(tf.float32, [len(_REASONS)])
        on_each = strategy.extended.call_for_each_replica(lambda: tf.identity(self._ballot))
        self._tally = strategy.reduce(tf.distribute.ReduceOp.SUM, on_each, axis=None)

    def cast(self, session: tf.compat.v1.Session, reason: int | None) -> int | None:
        """The first of the reasons that any trainer gave."""
        tally = session.run(self._tally, {self._ballot: [reason == one for one in _REASONS]})
        return next((one for one, votes in zip(_REASONS, tally, strict=True) if votes), None)


class SynchronousLoop(ChiefLoop):
    def begin(self) -> None:
        super().begin()
        self._vote = _Vote()

    def after_step(self, session: tf.compat.v1.Session, step: int, skipped: bool) -> None:
        super().after_step(session, step, skipped)
        reason = self._vote.cast(session, _CHIEF_HAS_STOPPED if self.has_stopped else None)
        if reason not in (None, _CHIEF_HAS_STOPPED):
            self._stop.signal_number = reason
            self.save(session)


class _Voter(StepHook):
    def __init__(self, step: int, stop: StopRequest) -> None:
        super().__init__(step)
        self._stop = stop

    def begin(self) -> None:
        super().begin()
        self._vote, self._has_session = _Vote(), False

    def after_create_session(self, session: tf.compat.v1.Session, coord: Any) -> None:
        if self._has_session:  # Estimator makes another when a peer has gone
            raise CutShort(self.step)
        self._has_session = True
        if (found := self.read_step(session)) != self.step:
            raise ZooError(
                f"the chief is at step {self.step:,} and this worker at {found:,}; give every "
                "task the same --model_dir on a shared disk, and start them all again"
            )

    def after_step(self, session: tf.compat.v1.Session, step: int, skipped: bool) -> None:
        self.step = step
        self.has_stopped = self._vote.cast(session, self._stop.signal_number) is not None


def work(prepared: Prepared, placement: Placement, follower: Follower, target: str) -> None:
    """A worker's part."""
    run, step, stop = prepared.run, follower.notice["step"], StopRequest()
    voter = _Voter(step, stop)
    with stop.listening():
        take_steps(
            prepared, placement, target, step, [*optimisation.starting_hooks(run, step), voter]
        )
        if not voter.has_stopped:
            raise CutShort(voter.step)
        _log.info("Stopped with the chief at step %s.", f"{voter.step:,}")
        follower.wait_for_end()
