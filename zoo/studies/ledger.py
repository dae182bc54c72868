"""The trials of a study, in Optuna's storage: who runs which, and what came of it.

A trial that is stopped, or whose process dies, goes back to Optuna's state WAITING. The next
process to ask gets it, with its hparams and its checkpoints.
"""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Iterator
from typing import Any

import filelock
import optuna
import psutil
from optuna.storages import BaseStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState
from sqlalchemy.exc import SQLAlchemyError

from input_fns import scratch
from zoo.base.errors import ZooError
from zoo.heads.head import Direction
from zoo.run.request import TimeLimit
from zoo.storage.folder import RunFolder, is_local

_JOURNAL, _LOCK = "journal.log", "lock"
_HEARTBEAT_SECONDS, _SILENT_SECONDS = 15.0, 180.0
_MOST_DEATHS = 3


@contextlib.contextmanager
def turn(folder: RunFolder) -> Iterator[None]:
    """Keeps the study's other processes waiting. A bucket has no locks."""
    if not is_local(folder.root):
        yield
        return
    os.makedirs(folder.root, exist_ok=True)
    with scratch.locked(folder.path(_LOCK), os.O_RDWR | os.O_CREAT, wait=True):
        yield


@contextlib.contextmanager
def explaining_storage() -> Iterator[None]:
    try:
        yield
    except (SQLAlchemyError, optuna.exceptions.StorageInternalError) as error:
        raise _unusable(error) from error


def _unusable(error: BaseException) -> ZooError:
    cause = str(error.__cause__ or error).partition("\n")[0].rstrip(".")
    return ZooError(
        f"--storage cannot be used ({cause}); check that it is a database's URL, such as "
        "sqlite:///study.db, and that its driver is installed"
    )


class Ledger:
    """Make it, and call `claim`, only while holding the `turn`."""

    def __init__(self, storage: BaseStorage, name: str, direction: Direction, began: float) -> None:
        self._storage = storage
        self.study = optuna.create_study(
            storage=self._storage,
            study_name=name,
            direction="maximize" if direction == "max" else "minimize",
            # After 2 and 6 tenths of its steps, a trial must be in the best third.
            pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=2, reduction_factor=3),
            load_if_exists=True,
        )
        self._id = self._storage.get_study_id_from_name(name)
        self._began = began - self.study.user_attrs.get("seconds", 0.0)

    def limited_to(self, seconds: float) -> TimeLimit:
        """The time that earlier commands gave the study counts too."""
        return TimeLimit(seconds, self._began)

    def note_the_time(self) -> None:
        self.study.set_user_attr("seconds", time.monotonic() - self._began)

    def trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self.study.get_trials(deepcopy=False, states=states or None)

    def ended(self) -> list[FrozenTrial]:
        return self.trials(TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL)

    def best(self) -> FrozenTrial | None:
        """Small validation sets tie often, and the lower loss then wins."""
        sign = 1 if self.study.direction == optuna.study.StudyDirection.MINIMIZE else -1
        finished = self.trials(TrialState.COMPLETE)
        return min(finished, key=lambda t: (sign * t.values[0], t.user_attrs["loss"]), default=None)

    def has_running(self) -> bool:
        return not all(map(_has_died, self.trials(TrialState.RUNNING)))

    def claim(self, most: float) -> optuna.Trial | None:
        """One that waits, or else a new one if the study has fewer than `most`."""
        for lost in filter(_has_died, self.trials(TrialState.RUNNING)):
            reached, facts = lost.last_step, lost.user_attrs
            deaths = 1 + (facts.get("deaths", 0) if facts.get("died_at") == reached else 0)
            self._note(lost.number, deaths=deaths, died_at=reached)
            if deaths < _MOST_DEATHS:
                self.release(lost.number)
            else:
                cause = f"its process died {deaths} times at one place, perhaps for lack of memory"
                self.close(lost.number, TrialState.FAIL, cause=cause)
        if not self.trials(TrialState.WAITING) and len(self.trials()) >= most:
            return None
        trial = self.study.ask()
        self._note(trial.number, owner=_owner())
        return trial

    @contextlib.contextmanager
    def alive(self, number: int) -> Iterator[None]:
        """Tells other machines that the trial is still running."""
        has_ended = threading.Event()

        def beat() -> None:
            while not has_ended.wait(_HEARTBEAT_SECONDS):
                with contextlib.suppress(Exception):  # the trial meets a lasting fault itself
                    self._note(number, owner=_owner())
                    self.note_the_time()

        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            has_ended.set()
            thread.join()
            self.note_the_time()

    def give_back(self, number: int) -> None:
        """For a trial whose process was taken for dead, but still holds its folder."""
        with contextlib.suppress(optuna.exceptions.UpdateFinishedTrialError):
            self._note(number, owner={"host": None, "seen": time.time()}, deaths=0)

    def release(self, number: int) -> None:
        with contextlib.suppress(optuna.exceptions.UpdateFinishedTrialError):
            self._storage.set_trial_state_values(self._trial_id(number), TrialState.WAITING)

    def close(
        self, number: int, state: TrialState, score: float | None = None, **facts: Any
    ) -> None:
        """Another process may have taken this one for dead, and finished the trial already."""
        with contextlib.suppress(optuna.exceptions.UpdateFinishedTrialError):
            self._note(number, **facts)
            self.study.tell(number, score, state, skip_if_finished=True)

    def _note(self, number: int, **facts: Any) -> None:
        for name, value in facts.items():
            self._storage.set_trial_user_attr(self._trial_id(number), name, value)

    def _trial_id(self, number: int) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._id, number)


def open_storage(folder: RunFolder, url: str | None) -> BaseStorage:
    try:
        if url:
            return optuna.storages.get_storage(url)
    except (ImportError, ValueError) as error:
        raise _unusable(error) from error
    # Optuna's own lock is a file that a killed process leaves behind. This one dies with it.
    lock: Any = filelock.FileLock(folder.path(f"{_JOURNAL}.flock"))
    try:
        return optuna.storages.JournalStorage(JournalFileBackend(folder.path(_JOURNAL), lock))
    except (ValueError, LookupError) as error:
        raise ZooError(
            f"{folder.path(_JOURNAL)}: is damaged; delete any line of it that is not whole JSON"
        ) from error


def _owner() -> dict[str, Any]:
    born = psutil.Process().create_time()
    return {"host": socket.gethostname(), "pid": os.getpid(), "born": born, "seen": time.time()}


def _has_died(trial: FrozenTrial) -> bool:
    """On this machine that is known at once, and on another only by its silence."""
    owner = trial.user_attrs.get("owner")
    if owner and owner["host"] == socket.gethostname():
        try:
            process = psutil.Process(owner["pid"])
            is_another = abs(process.create_time() - owner["born"]) > 2  # with the same id
            return is_another or process.pid == os.getpid() or process.status() == "zombie"
        except psutil.NoSuchProcess:
            return True
    assert trial.datetime_start
    seen = owner["seen"] if owner else trial.datetime_start.timestamp()
    return bool(time.time() - seen > _SILENT_SECONDS)
