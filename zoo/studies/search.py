"""`zoo search` in one process: it takes trials from the study until that is done."""

import contextlib
import dataclasses
import gc
import logging
import math
import os
import statistics
import time
from collections.abc import Sequence
from typing import Any

import optuna
import tensorflow as tf
from optuna.trial import FrozenTrial, TrialState

from hooks import progress
from input_fns.errors import cause_of, lack_of_room
from zoo.base.errors import ZooError
from zoo.display import terminal
from zoo.kernels import library
from zoo.run import cpu_settings
from zoo.run.optimisation import Trainer
from zoo.run.request import TimeLimit, TrainRequest
from zoo.run.stopping import Stopped
from zoo.run.training import Outcome
from zoo.storage.folder import STUDY, InUseError, RunFolder, is_local
from zoo.studies import definition, ledger, local_workers, trial, winner
from zoo.studies.definition import Definition
from zoo.studies.ledger import Ledger

_USUAL_TRIALS = 20
_MOST_FAILURES = 10  # in a row
_POLL_SECONDS = 0.2

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, kw_only=True)
class SearchRequest:
    requests: Sequence[TrainRequest]  # one for each model
    fixed_hparams: frozenset[str]
    began: float  # by `time.monotonic`
    trials: int | None = None
    space: str | None = None
    storage: str | None = None
    is_worker: bool = False  # whether it leaves the best trial for another process to finish
    processes: int | None = 1  # on this machine; None is as many as are of use
    arguments: Sequence[str] = ()  # of the command, with which to start those


def search(request: SearchRequest, trainer: Trainer) -> Outcome | None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if given := request.requests[0].model_dir:
        _check_folder(RunFolder(given), request)
    wanted = definition.define(request.requests, request.fixed_hparams, request.space)
    name = "-".join([*wanted.candidates, wanted.first.data.source.name, "search"])
    _check_folder(folder := RunFolder(given or os.path.join("runs", name)), request)
    study = RunFolder(folder.path(STUDY))
    with ledger.explaining_storage():
        with ledger.turn(study):
            storage = ledger.open_storage(study, request.storage)
            agreed, name = definition.agree(
                wanted, folder, has_space=bool(request.space), has_storage=bool(request.storage)
            )
            trials = Ledger(storage, name, agreed.direction, request.began)
        searcher = _Searcher(request, agreed, folder, trials, trainer)
        searcher.take_trials()
        if request.is_worker:
            return None
        with ledger.turn(study):
            return winner.finish(agreed, trials, folder, trainer, searcher.limit)


def _check_folder(folder: RunFolder, request: SearchRequest) -> None:
    if not is_local(folder.root) and not request.storage:
        raise ZooError(
            f"{folder.root}: cannot hold Optuna's journal; name a database with --storage"
        )
    definition.refuse_other_contents(folder)


class _Searcher:
    def __init__(
        self,
        request: SearchRequest,
        agreed: Definition,
        folder: RunFolder,
        trials: Ledger,
        trainer: Trainer,
    ) -> None:
        self._definition, self._ledger = agreed, trials
        self._folder, self._trainer = folder, trainer
        self._request, self._study = request, RunFolder(folder.path(STUDY))
        self._failures = 0
        self._announced = {one.number for one in trials.ended()}
        self._processes, self._workers = request.processes, contextlib.ExitStack()
        given = request.requests[0].time_limit
        self.limit = trials.limited_to(given.seconds) if given else None
        self._most = request.trials or (math.inf if given else _USUAL_TRIALS)

    def take_trials(self) -> None:
        spaces = (f"{name} ({', '.join(one)})" for name, one in self._definition.spaces().items())
        _log.info(
            "Searching %s for the best %s, in %s.",
            *(" and ".join(spaces), self._definition.metric, self._folder.root),
        )
        with self._workers:
            self._start_workers()
            self._until_done()
        self._announce_the_ended()

    def _start_workers(self) -> None:
        names = ",".join(self._definition.candidates)
        arguments = [
            *self._request.arguments,
            f"--model={names}",
            f"--model_dir={self._folder.root}",
        ]
        for _ in range((self._processes or 1) - 1):
            self._workers.enter_context(local_workers.started(arguments))

    def _consider_workers(self, seconds: float, cpu_seconds: float) -> None:
        """After this process's first trial."""
        left = (self._most - len(self._ledger.trials())) * seconds
        left = min(left, self.limit.left()) if self.limit else left
        count = local_workers.useful_count(seconds, cpu_seconds, left)
        self._processes = count if library.has_only_cpus() else 1
        if self._processes > 1:
            _log.info("Trials are brief, so %d processes share them (--processes).", count)
        self._start_workers()

    def _until_done(self) -> None:
        while not ((deadline := self._deadline()) and deadline.left() < 0):
            self._announce_the_ended()
            with ledger.turn(self._study):
                claimed = self._ledger.claim(self._most) if self._has_time_for_one() else None
            if claimed:
                began, cpu_began = time.monotonic(), time.process_time()
                if not self._take(claimed, deadline):
                    return
                if self._processes is None:
                    self._consider_workers(
                        time.monotonic() - began, time.process_time() - cpu_began
                    )
            elif self._request.is_worker or not self._ledger.has_running():
                return
            else:
                time.sleep(_POLL_SECONDS)

    def _deadline(self) -> TimeLimit | None:
        """It leaves time to finish the best trial. Until there is one, trials are shortened."""
        needs = self._of_complete_trials("seconds_to_finish")
        if not (self.limit and needs):
            return None
        return dataclasses.replace(self.limit, seconds=self.limit.seconds - max(needs))

    def _has_time_for_one(self) -> bool:
        deadline, took = self._deadline(), self._of_complete_trials("seconds")
        return deadline is None or deadline.left() > statistics.median(took)

    def _of_complete_trials(self, note: str) -> list[float]:
        return [one.user_attrs[note] for one in self._ledger.trials(TrialState.COMPLETE)]

    def _take(self, claimed: optuna.Trial, deadline: TimeLimit | None) -> bool:
        """False if this process is to take no more."""
        number, began, state = claimed.number, time.monotonic(), TrialState.COMPLETE
        score, facts = None, dict[str, Any]()
        try:
            with self._ledger.alive(number), progress.silenced():
                score, notes = self._attempt(claimed, deadline)
            facts = dataclasses.asdict(notes)
        except trial.Pruned:
            state = TrialState.PRUNED
        except InUseError:
            self._ledger.give_back(number)
            return True
        except trial.OutOfTime:
            self._ledger.release(number)
            return False
        except Stopped as stopped:
            self._ledger.release(number)
            raise _Paused(stopped.signal_number, stopped.step) from None
        except BaseException as error:
            is_the_machines = isinstance(error, OSError) or lack_of_room(str(error))
            if is_the_machines or not isinstance(error, Exception):
                self._ledger.release(number)
                raise
            cause = cause_of(error).replace(f"{winner.folder_of(self._folder, number).root}: ", "")
            state, facts = TrialState.FAIL, {"cause": cause}
        with ledger.turn(self._study):
            self._ledger.close(number, state, score, seconds=time.monotonic() - began, **facts)
            winner.remove_the_others(self._ledger, self._folder)
        _free_memory()
        self._failures = self._failures + 1 if state == TrialState.FAIL else 0
        if self._failures == _MOST_FAILURES:
            _log.warning("%d trials in a row have failed, so no more are begun", self._failures)
        return self._failures < _MOST_FAILURES

    def _attempt(self, claimed: optuna.Trial, deadline: TimeLimit | None) -> trial.Scored:
        candidate, values = trial.choose(claimed, self._definition)
        claimed.set_user_attr("model", candidate.request.model)
        claimed.set_user_attr("hparams", values)
        request = winner.request_of(
            candidate, values, self._folder, None if deadline else self.limit
        )
        folder = winner.folder_of(self._folder, claimed.number)
        return trial.Attempt(
            claimed, self._definition, candidate, request, folder, self._trainer, deadline
        ).run()

    def _announce_the_ended(self) -> None:
        """Those of other processes too."""
        for found in self._ledger.ended():
            if found.number not in self._announced:
                self._announced.add(found.number)
                self._announce(found)

    def _announce(self, found: FrozenTrial) -> None:
        number, facts, best = found.number, found.user_attrs, self._ledger.best()
        if found.state == TrialState.FAIL:
            end = f"failed ({facts.get('cause')})"
        else:
            end = f"{self._definition.metric} {terminal.number(found.values[0])}"
            end += ", pruned" if found.state == TrialState.PRUNED else ""
            end += ", the best so far" if best and best.number == number else ""
        model = f"{facts.get('model')}, " if len(self._definition.candidates) > 1 else ""
        hparams = terminal.pairs(facts.get("hparams", {})) or "the defaults"
        _log.info(
            "Trial %d: %s, in %.0f s: %s%s", number, end, facts.get("seconds", 0), model, hparams
        )


class _Paused(Stopped):
    def __str__(self) -> str:
        return "Stopped and saved the trial; the same command goes on from there."


def _free_memory() -> None:
    """A graph is full of cycles, and TensorFlow keeps a writer with a thread for each folder."""
    tf.compat.v1.summary.FileWriterCache.clear()
    gc.collect()
    cpu_settings.release_freed_memory()
