"""One self-contained HTML page about a run."""

from zoo.reporting.page import draw_training, write_report

__all__ = ["draw_training", "write_report"]
