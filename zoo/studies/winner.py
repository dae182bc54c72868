"""Makes a study's best trial the run in its folder, beside the record of how it was found."""

import dataclasses
import itertools
import os
import time
import warnings
from collections.abc import Mapping
from typing import Any

import optuna
import tensorflow as tf
from optuna.trial import FrozenTrial, TrialState

from hooks import progress
from input_fns.files import read_bytes
from zoo.base.errors import ZooError
from zoo.hparams import parsing
from zoo.run import differences, training
from zoo.run.optimisation import Trained, Trainer
from zoo.run.preparation import Prepared, set_up
from zoo.run.request import TimeLimit, TrainRequest
from zoo.run.training import Outcome
from zoo.storage.folder import CONFIG, HPARAMS, SEARCH, SHORTENING, STUDY, RunFolder
from zoo.studies.definition import Candidate, Definition
from zoo.studies.ledger import Ledger

_TRIALS, _REPLACED, _INSTALLED = "trials", "replaced", "installed"  # in the study's folder
_STATES = {TrialState.COMPLETE: "complete", TrialState.PRUNED: "pruned", TrialState.FAIL: "failed"}
_FEWEST_FOR_IMPORTANCE = 8


def folder_of(folder: RunFolder, number: int) -> RunFolder:
    return RunFolder(folder.path(STUDY, _TRIALS, str(number)))


def request_of(
    candidate: Candidate, values: Mapping[str, Any], folder: RunFolder, limit: TimeLimit | None
) -> TrainRequest:
    """Its command is the one that repeats the trial, should that be the best."""
    request = candidate.with_values(values)
    command = [word for word in request.command if not word.startswith("--best_metric=")]
    command += [f"--best_metric={request.best_metric}"] * bool(request.best_metric)
    command += [f"--model={request.model}", f"--hparams={folder.path(HPARAMS)}"]
    return dataclasses.replace(request, command=tuple(command), time_limit=limit)


def best_of(ledger: Ledger, folder: RunFolder) -> FrozenTrial:
    if best := ledger.best():
        return best
    causes = [one.user_attrs.get("cause") for one in ledger.trials(TrialState.FAIL)]
    raise ZooError(
        f"{folder.root}: every trial failed (the first: {next(iter(causes), 'it was lost')}); "
        "mend that and raise --trials, or change the hparams in a new --model_dir"
    )


def remove_the_others(ledger: Ledger, folder: RunFolder) -> None:
    """Of the trials that have ended, only the best keeps its files."""
    best, trials = ledger.best(), folder.path(STUDY, _TRIALS)
    ended = {str(one.number) for one in ledger.ended() if not best or one.number != best.number}
    for name in tf.io.gfile.listdir(trials) if tf.io.gfile.isdir(trials) else ():
        if name.rstrip("/") in ended:
            tf.io.gfile.rmtree(os.path.join(trials, name))


def finish(
    definition: Definition,
    ledger: Ledger,
    folder: RunFolder,
    trainer: Trainer,
    limit: TimeLimit | None,
) -> Outcome:
    """A trial whose files are on another machine is trained again here."""
    best = best_of(ledger, folder)
    candidate = definition.candidates[best.user_attrs["model"]]
    facts = best.user_attrs
    with folder.locked():
        is_trained = _install(best.number, folder)
        if not is_trained and facts["is_shortened"]:  # it gets as long as it had
            limit = TimeLimit(facts["seconds"] + facts["seconds_to_finish"], time.monotonic())
        elif not is_trained or (limit and limit.left() < 0):
            limit = None
        request = request_of(candidate, facts["hparams"], folder, limit)
        with progress.silenced():
            prepared = set_up(request, candidate.data, folder)
        folder.write_json(SEARCH, _summary(definition, ledger, best))
        if is_trained and not request.folds:
            prepared = _with_its_length(prepared)
            trained = Trained(prepared.run.history().best or {})
            outcome = training.finish(request, candidate.data, prepared, trained)
        else:
            outcome = training.train_in(folder, request, candidate.data, trainer)
        _write_hparams(request, folder)
    return outcome


def _install(number: int, folder: RunFolder) -> bool:
    """Copies the trial into the folder, unless it is there. False if its files are elsewhere."""
    study, source = RunFolder(folder.path(STUDY)), folder_of(folder, number)
    note = read_bytes(study.path(_INSTALLED)).decode().split() if study.has(_INSTALLED) else []
    if note[:1] != [str(number)]:
        _set_the_run_aside(folder, study)
        note = [str(number), "copied" if source.has(CONFIG) else "absent"]
        for inner, _, names in tf.io.gfile.walk(source.root) if source.has(CONFIG) else ():
            target = folder.root + inner.removeprefix(source.root)
            tf.io.gfile.makedirs(target)
            for name in names:
                tf.io.gfile.copy(os.path.join(inner, name), os.path.join(target, name))
        study.write_text(_INSTALLED, " ".join(note))
    if source.has(""):
        tf.io.gfile.rmtree(source.root)
    return note[1] == "copied"


def _set_the_run_aside(folder: RunFolder, study: RunFolder) -> None:
    """The user may have trained it on, or be serving it, so it is not deleted."""
    places = (os.path.join(_REPLACED, str(number)) for number in itertools.count(1))
    place = study.path(next(one for one in places if not study.has(one)))
    for name in differences.files_of_a_run(folder):
        tf.io.gfile.makedirs(place)
        tf.io.gfile.rename(folder.path(name), os.path.join(place, name))


def _with_its_length(prepared: Prepared) -> Prepared:
    """No hparam says how long a time limit has made a run, so its command must."""
    config, plan = prepared.run.config, prepared.plan
    if SHORTENING not in config:
        return prepared
    length = {name: config["plan"][name] for name in ("train_steps", "eval_every")}
    replaced = tuple(f"--{name}=" for name in ("epochs", *length))
    command = [word for word in config["command"] if not word.startswith(replaced)]
    command += [f"--{name}={value}" for name, value in length.items()]
    return prepared.amended(dataclasses.replace(plan, **length), command=command)


def _write_hparams(request: TrainRequest, folder: RunFolder) -> None:
    """Without those that a run fills in, so that the file suits other data too."""
    filled = {"total_steps", "steps_per_epoch"} - request.given_hparams
    config = folder.read_config()
    # No one length shortens all the folds' models alike, so these are repeated in full.
    in_full = config.get(SHORTENING, {}).get("wanted_hparams", {}) if request.folds else {}
    hparams = config["hparams"] | in_full | dict.fromkeys(filled)
    folder.write_text(HPARAMS, parsing.to_yaml(hparams))


def _summary(definition: Definition, ledger: Ledger, best: FrozenTrial) -> dict[str, Any]:
    def described(trial: FrozenTrial) -> dict[str, Any]:
        facts, is_default = trial.user_attrs, trial.number < len(definition.candidates)
        candidate = definition.candidates.get(facts.get("model", ""), definition.first)
        defaults = {name: candidate.config["hparams"][name] for name in candidate.space}
        return {
            "number": trial.number,
            "state": _STATES.get(trial.state, "unfinished"),
            "model": candidate.request.model,
            "is_default": is_default,
            "hparams": defaults if is_default else facts.get("hparams", {}),
            "score": trial.value,
            "curve": sorted(trial.intermediate_values.items()),
            "seconds": facts.get("seconds"),
            "cause": facts.get("cause"),
        }

    return {
        "metric": definition.metric,
        "direction": definition.direction,
        "best": best.number,
        "importance": _importance(ledger),
        "trials": [described(trial) for trial in ledger.trials()],
    }


def _importance(ledger: Ledger) -> dict[str, float]:
    """PED-ANOVA (Watanabe, Bansal and Hutter, 2023). A pruned trial counts with its last score."""
    scored = [t for t in ledger.trials(TrialState.COMPLETE, TrialState.PRUNED) if t.values]
    if len(scored) < _FEWEST_FOR_IMPORTANCE:
        return {}
    study = optuna.create_study(direction=ledger.study.direction)
    for one in scored:
        made: Any = {"params": one.params, "distributions": one.distributions, "value": one.value}
        study.add_trial(optuna.trial.create_trial(**made))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.25)
        names = list(dict.fromkeys(name for one in scored for name in one.params))
        found = optuna.importance.get_param_importances(study, evaluator=evaluator, params=names)
    return {name: float(share) for name, share in found.items()}
