"""What `zoo.fit` returns."""

import os
from typing import Any

from input_fns.sources.source import ReaderOptions
from zoo import api
from zoo.api import process
from zoo.heads.head import Json
from zoo.serving.predictor import Predictor
from zoo.storage.folder import is_local


class FittedModel(Predictor):
    """The predictor of a run's export, which also knows the run."""

    def __init__(self, model_dir: str, export: str) -> None:
        super().__init__(export)
        self.export_dir = export
        self.model_dir = os.path.abspath(model_dir) if is_local(model_dir) else model_dir

    def evaluate(
        self, data: Any = None, *, episodes: int | None = None, seed: int | None = None
    ) -> Json:
        """What `zoo evaluate --json` prints. `data` is whatever `zoo.fit` takes."""
        options = ReaderOptions()
        with process.borrowed():
            process.quieten_tensorflow()
            found = api.evaluate(self.model_dir, data, options, "best", "averaged", episodes, seed)
        return found[0]

    def __repr__(self) -> str:
        return f"<{self.description['model']} in {self.model_dir}>"
