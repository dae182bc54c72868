"""The hooks as users take them: all together, sharing their measurements, or one at a time."""

import os
from collections.abc import Mapping
from typing import Any, TypeAlias

import tensorflow as tf

from hooks.doctor import Doctor
from hooks.json_lines import JsonLines
from hooks.parameters import ParameterTable
from hooks.profiler import ProfilerHook
from hooks.progress import ProgressBar
from hooks.summaries import TensorBoardWriter
from hooks.training_monitor import TrainingMonitor

Folder = str | os.PathLike[str]
# A tensor or its name; by default, the loss that Estimator was given.
Loss: TypeAlias = tf.Tensor | str | None


class Monitors:
    """Every hook: pass `.hooks` to `Estimator.train`. Only the chief has any."""

    def __init__(
        self,
        model_dir: Folder,
        *,
        batch_size: int,
        total_steps: int | None = None,
        hparams: Mapping[str, Any] | None = None,
        summary_every: int | None = None,
        histogram_every: int | None = None,
        profile_steps: tuple[int, int] | None = None,
        is_chief: bool = True,
        loss: Loss = None,
    ) -> None:
        folder = os.fspath(model_dir)
        callbacks = [
            ParameterTable(folder),
            ProgressBar(total_steps),
            TensorBoardWriter(folder, scalars=True, histograms=True, hparams=hparams),
            JsonLines(folder),
            Doctor(folder),
        ]
        self._monitor = TrainingMonitor(
            callbacks if is_chief else [],
            batch_size=batch_size,
            total_steps=total_steps,
            summary_every=summary_every,
            histogram_every=histogram_every,
            loss=loss,
        )
        hooks = [self._monitor]
        if profile_steps is not None:
            hooks.append(ProfilerHook(folder, *profile_steps))
        self.hooks: list[tf.compat.v1.train.SessionRunHook] = hooks if is_chief else []

    def record_evaluation(self, step: int, metrics: Mapping[str, float]) -> None:
        """Call this after each evaluation, during training or between calls of `train`."""
        self._monitor.record_evaluation(step, metrics)


class SummaryHook(TrainingMonitor):
    """Scalars for TensorBoard: losses, learning rate, norms, clipping and speed."""

    def __init__(
        self,
        model_dir: Folder,
        *,
        batch_size: int | None = None,
        every: int | None = None,
        loss: Loss = None,
    ) -> None:
        writer = TensorBoardWriter(os.fspath(model_dir), scalars=True)
        super().__init__([writer], batch_size=batch_size, summary_every=every, loss=loss)


class HistogramHook(TrainingMonitor):
    """Histograms of gradients, weights and activations; zero shares and update ratios."""

    def __init__(self, model_dir: Folder, *, every: int | None = None, loss: Loss = None) -> None:
        writer = TensorBoardWriter(os.fspath(model_dir), histograms=True)
        super().__init__([writer], histogram_every=every, loss=loss)


class HParamsHook(TrainingMonitor):
    """A row in TensorBoard's HParams tab, whose metrics come from `record_evaluation`."""

    def __init__(self, model_dir: Folder, hparams: Mapping[str, Any]) -> None:
        super().__init__([TensorBoardWriter(os.fspath(model_dir), hparams=hparams)])


class JsonLinesHook(TrainingMonitor):
    """The measurements as metrics.jsonl and layers.jsonl."""

    def __init__(
        self,
        model_dir: Folder,
        *,
        batch_size: int | None = None,
        every: int | None = None,
        loss: Loss = None,
    ) -> None:
        lines = JsonLines(os.fspath(model_dir))
        super().__init__([lines], batch_size=batch_size, summary_every=every, loss=loss)


class DoctorHook(TrainingMonitor):
    """Logs a warning for each thing that is wrong with training, and keeps findings.jsonl."""

    def __init__(self, model_dir: Folder, *, loss: Loss = None) -> None:
        super().__init__([Doctor(os.fspath(model_dir))], loss=loss)


class ProgressHook(TrainingMonitor):
    """Step, loss, examples a second and time left, on stderr."""

    def __init__(
        self, *, batch_size: int | None = None, total_steps: int | None = None, loss: Loss = None
    ) -> None:
        super().__init__([ProgressBar(total_steps)], batch_size=batch_size, loss=loss)
