"""One self-contained HTML page about a run."""

from zoo.reporting.page import write_report

__all__ = ["write_report"]
