"""Writes the figures for TensorBoard: scalars, histograms and hparams."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from typing import Any

import tensorflow as tf

from hooks import events
from hooks.inspection import Inspection
from hooks.subject import Subject
from hooks.watcher import Listener
from hooks.window import Figures

_HPARAMS_TAG = "_hparams_/session_start_info"


class Board(Listener):
    def __init__(
        self,
        model_dir: str,
        *,
        scalars: bool = False,
        histograms: bool = False,
        hparams: Mapping[str, Any] | None = None,
    ) -> None:
        self.needs_inspections = scalars or histograms
        self._model_dir = model_dir
        self._scalars, self._histograms, self._hparams = scalars, histograms, hparams
        self._file = events.EventFile(model_dir)
        self._evaluated: set[int] | None = None

    def on_graph(self, subject: Subject) -> None:
        self._norm_is_recorded = getattr(subject.update, "norm_before_clipping", None) is not None

    def on_start(self, step: int) -> None:
        self._file.close()
        kept = events.rewind(self._model_dir, step)
        self._evaluated = {at for tag, at in kept if tag.startswith("evaluation/")}
        for folder in self._evaluation_folders():
            self._evaluated |= {at for _, at in events.rewind(folder, step)}
        if self._hparams is not None and (step == 0 or (_HPARAMS_TAG, 0) not in kept):
            self._file.add(0, _hparams_values(self._hparams, self._model_dir))
            if (_HPARAMS_TAG, 0) in kept:
                self._remove_repeats([self._model_dir])

    def on_record(self, step: int, figures: Figures | None, inspection: Inspection | None) -> None:
        values = []
        if self._scalars:
            scalars = {k: v for k, v in (figures or {}).items() if not k.startswith("window/")}
            if inspection:
                scalars["parameter_norm"] = inspection.record["parameter_norm"]
                if not self._norm_is_recorded and "gradient_norm" in inspection.record:
                    scalars["gradient_norm/before_clipping"] = inspection.record["gradient_norm"]
            values += [events.Value(tag=tag, simple_value=x) for tag, x in scalars.items()]
        if self._histograms and inspection:
            values += _layer_values(inspection)
        if values:
            self._file.add(step, values)

    def on_evaluation(self, step: int, metrics: Mapping[str, float]) -> None:
        values = [events.Value(tag=f"evaluation/{k}", simple_value=v) for k, v in metrics.items()]
        self._file.add(step, values)
        self._file.flush()
        if self._evaluated is None or step in self._evaluated:
            self._remove_repeats([self._model_dir, *self._evaluation_folders()])
        if self._evaluated is not None:
            self._evaluated.add(step)

    def on_end(self, step: int) -> None:
        self._file.flush()

    def _remove_repeats(self, folders: list[str]) -> None:
        self._file.close()
        for folder in folders:
            events.rewind(folder, None)

    def _evaluation_folders(self) -> list[str]:
        """Estimator.evaluate writes to eval, or to eval_NAME."""
        names = [name.rstrip("/") for name in tf.io.gfile.listdir(self._model_dir)]
        return [os.path.join(self._model_dir, n) for n in names if n.partition("_")[0] == "eval"]


def _layer_values(inspection: Inspection) -> Iterator[events.Value]:
    for tag, histogram in inspection.histograms.items():
        if histogram.count:
            yield events.Value(tag=tag, histo=histogram.to_proto())
    for name, figures in inspection.record["variables"].items():
        if math.isfinite(figures["update_ratio"]):
            yield events.Value(tag=f"update_ratio/{name}", simple_value=figures["update_ratio"])
    for name, figures in inspection.record["activations"].items():
        yield events.Value(tag=f"zero_share/{name}", simple_value=figures["zero_share"])


def _hparams_values(hparams: Mapping[str, Any], trial: str) -> list[events.Value]:
    # With no experiment declared, the tab infers its columns, and so can compare unlike models.
    from tensorboard.plugins.hparams import summary_v2

    plain = {
        name: value if isinstance(value, int | float | str) else json.dumps(value, default=str)
        for name, value in hparams.items()
    }
    summary = summary_v2.hparams_pb(plain, trial_id=trial)
    return list(tf.compat.v1.Summary.FromString(summary.SerializeToString()).value)
