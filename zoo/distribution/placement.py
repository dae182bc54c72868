"""Where a run trains. Importing this does not import TensorFlow."""

import dataclasses
import os

from zoo import models
from zoo.base.errors import ZooError
from zoo.distribution.cluster import Cluster, parse
from zoo.hparams import HParams


@dataclasses.dataclass(frozen=True)
class Placement:
    strategy: str
    devices: tuple[str, ...] = ()  # on this machine; none means TensorFlow's one default device
    cluster: Cluster | None = None
    tpu: str | None = None

    @property
    def replicas(self) -> int:
        """How many share each batch."""
        machines = self.cluster.trainers if self.cluster else ()
        local = max(1, len(self.devices))
        return local * len(machines) if self.strategy == "multi_worker" else local

    def check(self, model: str, hparams: HParams) -> None:
        if models.get(model).experience and (self.cluster or self.strategy != "single"):
            raise ZooError(
                "an agent trains on one device; pass --strategy=single, and leave TF_CONFIG unset"
            )
        if self.strategy == "parameter_server" and hparams.accumulate_steps > 1:
            raise ZooError(
                "accumulate_steps does not work with parameter servers, whose workers share no "
                "step; raise batch_size instead, or use --strategy=multi_worker"
            )
        if self.strategy == "tpu":
            check_for_tpu(model, hparams)
        if hparams.batch_size < self.replicas:
            raise ZooError(
                f"batch_size={hparams.batch_size} is the batch of all {self.replicas} replicas "
                f"together, and some would get no example; raise it to {self.replicas} or more"
            )


def check_for_tpu(name: str, hparams: HParams) -> None:
    model = models.get(name)
    if not model.static_shapes:
        fitting = models.those_that(lambda other: other.static_shapes)
        raise ZooError(
            f"--strategy=tpu needs a model whose every shape is static, and {name} is not known "
            f"to be one; use {fitting}, or another --strategy"
        )
    if hparams.accumulate_steps > 1:
        raise ZooError("accumulate_steps does not work on a TPU; raise batch_size instead")
    for switch, op in model.xla_lacks.items():
        if getattr(hparams, switch):
            raise ZooError(f"XLA has no kernel for {switch}'s {op}; set {switch}=false")


def choose(
    strategy: str | None,
    cpu_replicas: int | None,
    tpu: str | None,
    tf_config: str | None,
    *,
    gpus: int,
) -> Placement:
    """From the flags and TF_CONFIG, any of which may be unset."""
    cluster = parse(tf_config)
    devices = tuple(f"/gpu:{index}" for index in range(gpus))
    if cpu_replicas:
        devices = tuple(f"/cpu:{index}" for index in range(cpu_replicas))
    needed = _needed_by(cluster)
    strategy = strategy or needed or ("mirrored" if len(devices) > 1 else "single")

    if needed and strategy != needed:
        has = "parameter servers" if needed == "parameter_server" else "workers and no ps"
        raise ZooError(
            f"--strategy={strategy} does not suit TF_CONFIG, which has {has}; use "
            f"--strategy={needed}, or change TF_CONFIG"
        )
    if strategy == "parameter_server" and not needed:
        raise ZooError(
            "--strategy=parameter_server needs a TF_CONFIG with a chief and a ps; the scripts in "
            "launch/ set one"
        )
    if cpu_replicas and cpu_replicas > 1 and strategy != "mirrored":
        raise ZooError(f"--cpu_replicas is for --strategy=mirrored, and this run's is {strategy}")
    if tpu and strategy != "tpu":
        raise ZooError("--tpu needs --strategy=tpu; add that, or leave --tpu out")

    if strategy == "tpu":
        return Placement(strategy, tpu=tpu or os.environ.get("TPU_NAME") or "local")
    if strategy == "multi_worker" and not needed:
        strategy = "mirrored"  # a cluster of one machine, which may get no TF_CONFIG at all
    if strategy == "mirrored":
        return Placement(strategy, devices or ("/cpu:0",), cluster)
    return Placement(strategy, devices if strategy == "multi_worker" else (), cluster)


def _needed_by(cluster: Cluster | None) -> str | None:
    if cluster and cluster.servers:
        return "parameter_server"
    return "multi_worker" if cluster and len(cluster.trainers) > 1 else None
