"""SessionRunHooks for any Estimator."""

from hooks.monitors import (
    DoctorHook,
    HistogramHook,
    HParamsHook,
    JsonLinesHook,
    Monitors,
    ProgressHook,
    SummaryHook,
)
from hooks.parameters import ParameterTableHook
from hooks.profiler import ProfilerHook
from hooks.progress import write_line
from hooks.signals import Update, record_activation, record_loss, record_update

__all__ = [
    "DoctorHook",
    "HParamsHook",
    "HistogramHook",
    "JsonLinesHook",
    "Monitors",
    "ParameterTableHook",
    "ProfilerHook",
    "ProgressHook",
    "SummaryHook",
    "Update",
    "record_activation",
    "record_loss",
    "record_update",
    "write_line",
]
