"""Refuses hparams whose training cannot fit in memory, before it takes any."""

import contextlib
import dataclasses
import math
import resource
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil
import tensorflow as tf

from input_fns import typed_json
from input_fns.features.graph import Graph
from input_fns.features.image import Image
from input_fns.schema import Schema
from zoo import models
from zoo.base.errors import ZooError
from zoo.bridge.estimator import ModeKeys
from zoo.hparams import HParams
from zoo.kernels import library
from zoo.run.feed import Feed
from zoo.run.footprint import Footprint
from zoo.run.request import TrainRequest
from zoo.run.run import Run
from zoo.run.training_session import training_estimator

_USUAL_BYTES = 256e6  # of a model with its defaults
_USUAL_SIZE = 64  # for an hparam whose default is no number
_BYTES_ANYWHERE = 10e12  # stands for accelerators and clusters, whose memory is not known here
_TRIAL_BATCH, _TRIAL_LAYERS = 32, 3
_MOST_MICRO_BATCHES = 1_000_000

_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def check_images(request: TrainRequest, draft: Schema) -> None:
    """Before the data is cached, since the cache holds images at the network's size."""
    image = draft.find(Image)
    if image is None or not image.settings.image_size:
        return

    def need(limit: float) -> float:
        rows, network = request.hparams.batch_size, models.get(request.model).network
        if (pixels := rows * math.prod(image.shape) * tf.float32.size) > limit or network is None:
            return pixels
        return Footprint(
            lambda: tf.data.Dataset.from_tensors({"image": tf.zeros([1, *image.shape])}),
            lambda features: network(features, draft, request.hparams, ModeKeys.PREDICT),
            limit,
        ).bytes(1, may_run=False)

    _check(request, need)


def check_training(request: TrainRequest, run: Run, feed: Feed) -> None:
    """Measures the model with a small batch and few layers, and scales that up."""
    hparams = run.hparams
    if hparams.accumulate_steps > max(_MOST_MICRO_BATCHES, run.schema.examples):
        raise ZooError(
            f"accumulate_steps={hparams.accumulate_steps} is more batches than there are examples, "
            "and a single update would take hours or days; lower it"
        )
    # A stream's windows are all alike, and may be very long.
    rows = min(hparams.batch_size, 2 if run.schema.order().is_sequential else _TRIAL_BATCH)

    def need_with(limit: float, **changes: Any) -> float:
        trial = Run(run.folder.root)
        # Unshuffled, the first batch is not one of the shortest examples.
        trial.config["hparams"] |= {"batch_size": rows, "shuffle": False, **changes}

        def build(batch: Any) -> Any:
            estimator = training_estimator(trial)
            return estimator.model_fn(*batch, ModeKeys.TRAIN, estimator.config)

        footprint = Footprint(lambda: feed.trial_batches(trial), build, limit)
        factor = 1 if run.schema.find(Graph) else hparams.batch_size / rows  # a graph comes whole
        return footprint.bytes(factor, may_run=_is_on_this_cpu(request))

    def need(limit: float) -> float:
        sizes = _sizes(hparams)
        depths = [n for n in sizes if n.endswith("layers") and isinstance(getattr(hparams, n), int)]
        if not (deep := [name for name in depths if sizes[name] > _TRIAL_LAYERS]):
            return need_with(limit)
        few = dict.fromkeys(deep, _TRIAL_LAYERS - 1)
        least = total = need_with(limit, **few)
        for name in deep if least <= limit else ():
            one_layer = need_with(limit, **few | {name: _TRIAL_LAYERS}) - least
            total += max(one_layer, 0) * (sizes[name] - few[name])
        return total

    _check(request, need)


def _check(request: TrainRequest, need: Callable[[float], float]) -> None:
    """`need` takes a second or more, so it is asked only about sizes far above the defaults."""
    hparams, is_here = request.hparams, _is_on_this_cpu(request)
    limit = machine_bytes() if is_here else _BYTES_ANYWHERE
    defaults = {field.name: field.default for field in dataclasses.fields(hparams)}
    growth = {n: size / (_size(defaults[n]) or _USUAL_SIZE) for n, size in _sizes(hparams).items()}
    raised = sorted((name for name in growth if growth[name] > 1), key=lambda name: -growth[name])
    # No size counts more than twice, as a width does in a square matrix.
    if not raised or math.prod(growth[name] for name in raised) < math.sqrt(limit / _USUAL_BYTES):
        return
    if (needed := need(limit)) <= limit:
        return
    values = typed_json.dump(hparams)
    named = [f"{name}={str(values[name]).replace(' ', '')[:60]}" for name in raised[:3]]
    room = f"this machine has {_amount(limit)}" if is_here else "no machine has that"
    raise ZooError(
        f"with {' and '.join(named)}, training needs at least {_amount(needed)} of memory, and "
        f"{room}; lower {'those hparams' if named[1:] else 'that hparam'}"
    )


def check_bytes(needed: float, what: str, hparams: str) -> None:
    if needed > (limit := machine_bytes()):
        raise ZooError(
            f"{what} needs {_amount(needed)}, and this machine has {_amount(limit)}; lower "
            f"{hparams}"
        )


def _sizes(hparams: HParams) -> dict[str, int]:
    """The hparams that may set a size, in any model: whole numbers that count no steps."""
    names = [field.name for field in dataclasses.fields(hparams) if "steps" not in field.name]
    return {name: size for name in names if (size := _size(getattr(hparams, name)))}


def _size(value: Any) -> int:
    if isinstance(value, tuple | list):
        return sum(map(_size, value))
    return value if type(value) is int else 0


def _is_on_this_cpu(request: TrainRequest) -> bool:
    return request.is_on_one_machine and library.has_only_cpus()


def machine_bytes() -> float:
    """The most that this process could ever hold, swap included, whatever others use now."""
    memory = min(psutil.virtual_memory().total, *_cgroup_limits(), math.inf)
    addresses, _ = resource.getrlimit(resource.RLIMIT_AS)
    is_limited = addresses != resource.RLIM_INFINITY
    return min(memory + psutil.swap_memory().total, addresses if is_limited else math.inf)


def _cgroup_limits() -> list[int]:
    """Of this process's group and those above it, in either version of cgroups."""
    files = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # by controller
    limits = []
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents) if controller in files else ():
            with contextlib.suppress(OSError, ValueError):  # no such file, or "max"
                limits.append(
                    int((_CGROUP_ROOT / controller / folder / files[controller]).read_text())
                )
    return limits


def _amount(size: float) -> str:
    if size >= 1e18:
        return "a million TB"
    return f"{size / 1e9:,.1f} GB" if size < 1e12 else f"{size / 1e12:,.1f} TB"
