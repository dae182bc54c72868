"""Connects Estimator to TensorFlow's distribute coordinator.

It stands in for `tensorflow.python.distribute.estimator_training`, which left TensorFlow together
with Estimator. Estimator calls the five public functions here whenever a `RunConfig` has a
strategy. Every process runs its own share of the cluster; `remote_cluster` is not supported.
"""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.python.distribute import distribute_coordinator, distribute_coordinator_context

_EACH_PROCESS_ITS_OWN = distribute_coordinator.CoordinatorMode.INDEPENDENT_WORKER

# Called with an Estimator, a strategy and hooks.
Job = Callable[[Any, Any, Sequence[Any] | None], Any]


def init_run_config(config: Any, tf_config: dict[str, Any]) -> None:
    bundle = config._experimental_distribute
    if bundle is not None:
        if bundle.remote_cluster:
            raise ValueError("remote_cluster is not supported: give each process a TF_CONFIG")
        config._train_distribute = config._train_distribute or bundle.train_distribute
        config._eval_distribute = config._eval_distribute or bundle.eval_distribute
    cluster = tf.train.ClusterSpec(tf_config.get("cluster", {}))
    # A cluster with a 'master' job belongs to Estimator's older runtime.
    coordinated = config._train_distribute and cluster and "master" not in cluster.jobs
    config._init_distributed_setting_from_environment_var({} if coordinated else tf_config)
    config._distribute_coordinator_mode = _EACH_PROCESS_ITS_OWN if coordinated else None
    if not coordinated:
        config._maybe_overwrite_session_config_for_distributed_training()


def should_run_distribute_coordinator(config: Any) -> bool:
    return getattr(config, "_distribute_coordinator_mode", None) == _EACH_PROCESS_ITS_OWN


def train_and_evaluate(estimator: Any, train_spec: Any, eval_spec: Any, executor_cls: Any) -> Any:
    def train(strategy: Any) -> Any:
        local = _for_this_process(estimator, _train_distribute=strategy)
        return local.train(
            train_spec.input_fn, max_steps=train_spec.max_steps, hooks=list(train_spec.hooks)
        )

    def evaluate(strategy: Any) -> Any:
        local = _for_this_process(estimator, _eval_distribute=strategy)
        return executor_cls(local, train_spec, eval_spec)._start_continuous_evaluation()

    config = estimator.config
    return _coordinate(config, train, config.train_distribute, evaluate, config.eval_distribute)


def estimator_train(estimator: Any, job: Job, hooks: Sequence[Any] | None) -> Any:
    def train(strategy: Any) -> Any:
        local = _for_this_process(estimator, _train_distribute=strategy)
        job(local, strategy, hooks)
        return local

    return _coordinate(estimator.config, train, estimator.config.train_distribute)


def estimator_evaluate(estimator: Any, job: Job, hooks: Sequence[Any] | None) -> Any:
    def evaluate(strategy: Any) -> Any:
        return job(_for_this_process(estimator, _eval_distribute=strategy), strategy, hooks)

    return _coordinate(estimator.config, evaluate, estimator.config.eval_distribute)


def _coordinate(
    config: Any,
    work: Callable[[Any], Any],
    strategy: Any,
    evaluate: Callable[[Any], Any] | None = None,
    eval_strategy: Any = None,
) -> Any:
    return distribute_coordinator.run_distribute_coordinator(
        work,
        strategy,
        evaluate,
        eval_strategy,
        mode=_EACH_PROCESS_ITS_OWN,
        session_config=config.session_config,
    )


def _for_this_process(estimator: Any, **strategy: Any) -> Any:
    """A copy of the Estimator that knows its place in the cluster, and coordinates no further."""
    place = distribute_coordinator_context.get_current_worker_context()
    cluster = place.cluster_spec
    local = copy.copy(estimator)
    local._config = copy.copy(estimator.config)
    vars(local).update(strategy)
    vars(local._config).update(
        strategy,
        _distribute_coordinator_mode=None,
        _task_type=place.task_type,
        _task_id=place.task_id,
        _is_chief=place.is_chief,
        _master=place.master_target,
        _evaluation_master=place.master_target,
    )
    if place.task_type == "evaluator":
        vars(local._config).update(
            _num_ps_replicas=0, _num_worker_replicas=0, _global_id_in_cluster=None
        )
        return local
    tasks = {job: cluster.num_tasks(job) for job in cluster.jobs}
    chiefs = tasks.get("chief", 0)
    vars(local._config).update(
        _cluster_spec=cluster,
        _num_ps_replicas=tasks.get("ps", 0),
        _num_worker_replicas=chiefs + tasks.get("worker", 0),
        _global_id_in_cluster=place.task_id + (chiefs if place.task_type == "worker" else 0),
    )
    return local
