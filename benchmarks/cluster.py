"""Checks distributed training with real processes on loopback, and prints what it found.

python -m benchmarks.cluster --mnist=FOLDER    # the scenarios, on real MNIST
python -m benchmarks.cluster --model=all       # each model under each strategy, on its sample
"""

import argparse
import contextlib
import dataclasses
import io
import json
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.loopback import Loopback
from zoo import models
from zoo.base import runtime

Flags = Mapping[str, Any]

_TOLERANCE = 1e-5
_PAIR = ["chief-0", "worker-0"]
_MOMENTUM = "optimizer=momentum,learning_rate=0.01,ema_decay=0.9"
_ALWAYS_RANDOM = ("bert_mlm",)  # each replica draws its own masks


class _Failure(Exception):
    pass


def _comparable(model: str) -> str:
    """Hparams with momentum, and with batch norm and every kind of dropout off."""
    names = [field.name for field in dataclasses.fields(models.get(model).hparams)]
    off = [f"{name}=0" for name in names if name.endswith("dropout")]
    return ",".join([_MOMENTUM, *off, *["batch_norm=false"] * ("batch_norm" in names)])


def _alone(flags: Flags, model_dir: Path, **more: Any) -> Path:
    from zoo.train import main

    given = {**flags, **more, "model_dir": model_dir}
    log = io.StringIO()
    with contextlib.redirect_stdout(log), contextlib.redirect_stderr(log):
        status = main([f"--{name}={value}" for name, value in given.items()])
    _require(status == 0, log.getvalue())
    return model_dir


def _job(names: list[str], flags: Flags, model_dir: Path) -> Loopback:
    return Loopback(names, {**flags, "model_dir": model_dir}, model_dir.with_suffix(".logs"))


def _finish(job: Loopback) -> None:
    _require(set(job.finish().values()) == {0}, job.logs())
    _require((job.flags["model_dir"] / "export" / "1").is_dir(), job.logs())


def _together(names: list[str], flags: Flags, model_dir: Path) -> Path:
    with _job(names, flags, model_dir) as job:
        job.start()
        _finish(job)
    return model_dir


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise _Failure(otherwise)


def _read(model_dir: Path, name: str) -> Any:
    return json.loads((model_dir / name).read_text())


def _difference(one: Path, other: Path, step: int) -> float:
    """The largest over every variable: weights, averages and the optimizer's state."""
    import tensorflow as tf

    a, b = (tf.train.load_checkpoint(f"{run}/model.ckpt-{step}") for run in (one, other))
    names = a.get_variable_to_shape_map()
    _require(names == b.get_variable_to_shape_map(), f"{one} and {other} have other variables")
    return max(float(np.abs(a.get_tensor(name) - b.get_tensor(name)).max()) for name in names)


def _synchronous(flags: Flags, scratch: Path, must_match: bool = True) -> Iterator[str]:
    one = _alone(flags, scratch / "one")
    for name, run in (
        ("mirrored", lambda: _alone(flags, scratch / "mirrored", cpu_replicas=2)),
        ("multi_worker", lambda: _together(_PAIR, flags, scratch / "multi_worker")),
    ):
        difference = _difference(one, run(), flags["train_steps"])
        yield f"{name} differs from one replica by {difference:.1e}"
        _require(difference <= _TOLERANCE or not must_match, f"that is more than {_TOLERANCE}")


def _model(model: str, scratch: Path) -> Iterator[str]:
    flags = {
        "model": model,
        "data": models.get(model).offline_data,
        "hparams_set": "tiny",
        "hparams": _comparable(model),
        "train_steps": 20,
    }
    yield from _synchronous(flags, scratch, must_match=model not in _ALWAYS_RANDOM)
    run = _together([*_PAIR, "ps-0"], flags, scratch / "parameter_server")
    yield f"parameter_server: steps {_read(run, 'workers.json')['steps']}"


def _mnist(data: str, scratch: Path) -> Iterator[str]:
    flags = {"model": "mnist_cnn", "data": data, "hparams_set": "tiny", "eval_fraction": 0.02}
    yield from _synchronous(
        {**flags, "hparams": _comparable("mnist_cnn"), "train_steps": 20}, scratch
    )

    noisy = {**flags, "train_steps": 60, "save_every": 20}
    unbroken, run = _together(_PAIR, noisy, scratch / "unbroken"), scratch / "broken"
    with _job(_PAIR, noisy, run) as job:
        job.start()
        job.wait_until((run / "checkpoint").exists)
        job.processes["worker-0"].kill()
        _require(job.finish()["chief-0"] == 1, job.logs())
        job.start()
        _finish(job)
        _require("Resuming" in job.log("chief-0"), job.logs())
    difference = _difference(unbroken, run, 60)
    yield f"multi_worker, killed and restarted whole, differs from an unbroken job by {difference}"
    _require(difference == 0, "that is not exact")

    names, run = [*_PAIR, "ps-0", "evaluator-0"], scratch / "parameter_server"
    with _job(names, {**flags, "train_steps": 600, "eval_every": 100}, run) as job:
        job.start()
        job.wait_until((run / "workers.json").exists)
        job.processes["worker-0"].kill()
        job.processes["worker-0"].wait()
        before = _read(run, "workers.json")["steps"]["worker-0"]
        job.start("worker-0")
        _finish(job)
    work, best = _read(run, "workers.json"), _read(run, "metrics.json")["best"]
    yield (
        f"parameter_server, with the worker killed after about {before} steps and restarted: all "
        f"four exit 0; {work}; validation accuracy {best['accuracy']:.4f} at step {best['step']}"
    )
    _require(all(work["steps"].values()), "a trainer applied no step")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--mnist", help="a folder of MNIST's IDX files")
    parser.add_argument("--model", action="append", default=[], choices=[*models.names(), "all"])
    given = parser.parse_args()
    if not given.mnist and not given.model:
        parser.error("give --mnist or --model")
    runtime.import_tensorflow()
    able = [name for name in models.names() if not models.get(name).experience]
    names = able if "all" in given.model else given.model
    checks: list[tuple] = [(model, _model, model) for model in names]
    if given.mnist:
        checks.insert(0, ("MNIST", _mnist, given.mnist))
    failed = []
    for title, check, argument in checks:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                for finding in check(argument, Path(scratch)):
                    print(f"{title}: {finding}", flush=True)
            except (_Failure, TimeoutError) as failure:
                print(f"{title}: failed: {failure}", flush=True)
                failed.append(title)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
