"""The next token of running text."""

from collections.abc import Mapping
from typing import Any

from input_fns.prepare import Evaluation
from zoo.tasks.task import Task


class LanguageModelling(Task):
    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> dict[str, Any]:
        counts = {name: int(results[name]) for name in ("tokens", "unknown_tokens")}
        return super().summarise(results, data) | counts
