"""What `zoo.train` was asked for."""

import dataclasses
import time
from typing import TYPE_CHECKING

from input_fns.sources.source import EDITION, ReaderOptions
from zoo.hparams import HParams

if TYPE_CHECKING:
    from input_fns.sources.memory import InMemory


@dataclasses.dataclass(frozen=True)
class TimeLimit:
    seconds: float
    began: float  # by `time.monotonic`

    def used(self) -> float:
        return time.monotonic() - self.began

    def left(self) -> float:
        return self.seconds - self.used()


@dataclasses.dataclass(frozen=True, kw_only=True)
class TrainRequest:
    """None means the default for a new run, and what the run has for one that resumes."""

    model: str
    hparams: HParams
    given_hparams: frozenset[str] = frozenset()  # the others may follow the data
    user_module: str | None = None
    data: "str | InMemory | None" = None
    eval_data: "str | InMemory | None" = None
    eval_fraction: float = 0.1
    options: ReaderOptions = dataclasses.field(default_factory=ReaderOptions)
    edition: int = EDITION  # of the rules for reading; a run that resumes brings its own
    model_dir: str | None = None
    is_always_new: bool = False  # whether, with no `model_dir`, it takes a folder not yet in use
    is_on_one_machine: bool = True  # and not on a TPU or a cluster
    seed: int = 0
    warm_start_from: str | None = None
    best_metric: str | None = None
    folds: int | None = None
    fold: int | None = None  # of those, the one to leave out; None learns from them all
    expert: str | None = None
    demonstrations: str | None = None

    train_steps: int | None = None
    epochs: float | None = None
    environment_steps: int | None = None
    eval_every: int | None = None
    save_every: int | None = None
    keep_checkpoints: int | None = None
    patience: int | None = None
    time_limit: TimeLimit | None = None

    summary_every: int | None = None
    histogram_every: int | None = None
    profile_steps: tuple[int, int] | None = None
    command: tuple[str, ...] = ()
