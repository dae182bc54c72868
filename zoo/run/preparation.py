"""Makes a folder ready to train in: a new run, or one that goes on."""

import dataclasses
import importlib.metadata
import json
import logging
import platform
from typing import Any

import tensorflow as tf

import zoo
from input_fns import prepare
from input_fns.opening import open_labelled
from input_fns.prepare import Evaluation, Opened
from input_fns.schema import Encoding, Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import Shards
from zoo import registry
from zoo.base.errors import ZooError
from zoo.display import terminal
from zoo.hparams import parsing
from zoo.run import differences, warm_start
from zoo.run.history import choose_metric
from zoo.run.plan import Plan, announce_extension, make_plan
from zoo.run.request import TrainRequest
from zoo.run.run import Run
from zoo.storage.checkpoints import Checkpoints
from zoo.storage.folder import BEST, CONFIG, EXPORTS, FORMAT_VERSION, METRICS, SCHEMA, RunFolder
from zoo.tasks import task_of

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Prepared:
    run: Run
    plan: Plan
    training: Shards
    validation: Evaluation


def open_training_data(request: TrainRequest) -> Opened:
    """Only the model's default data falls back to a sample."""
    model = registry.get(request.model)
    if request.data is not None:
        return open_labelled(request.data, request.options, model.wants, "train")
    if model.default_data is None or model.offline_data is None:
        raise ZooError(f"--data is required: {request.model} has no default data")
    from input_fns.sources.tfds import Unavailable

    try:
        return open_labelled(model.default_data, request.options, model.wants, "train")
    except Unavailable as error:
        sample = open_labelled(model.offline_data, request.options, model.wants, "train")
        _log.warning("%s", error)
        _log.warning("training on %s instead", sample.source.name)
        return sample


def set_up(request: TrainRequest, data: Opened, folder: RunFolder) -> Prepared:
    eval_data = _open_eval_data(request)
    wanted = _settings(request, data, eval_data)
    if not folder.has(CONFIG):
        differences.refuse_foreign_files(folder)
        return _start(request, wanted, data, eval_data, folder)
    stored = folder.read_config()
    if not Checkpoints(folder.root).steps() and not Checkpoints(folder.path(BEST)).steps():
        if folder.has(METRICS) or folder.has(EXPORTS):
            raise ZooError(f"{folder.root}: has lost its checkpoints; name a new --model_dir")
        # The earlier try never saved, so there is no model to protect.
        return _start(request, wanted, data, eval_data, folder)
    differences.refuse_another_run(folder, stored, wanted)
    return _resume(request, data, eval_data, Run(folder.root))


def join(request: TrainRequest, model_dir: str) -> Prepared:
    """For a run that another process has set up. It fills this machine's cache, and no more."""
    run, data, eval_data = Run(model_dir), open_training_data(request), _open_eval_data(request)
    differences.refuse_another_run(run.folder, run.config, _settings(request, data, eval_data))
    training, held_out = _cache(request, data, run.schema, run.config["eval_fraction"])
    validation = _validation(held_out, eval_data, run.schema)
    return Prepared(run, Plan(**run.config["plan"]), training, validation)


def _open_eval_data(request: TrainRequest) -> Opened | None:
    spec = request.eval_data
    if spec is None:
        return None
    if spec.startswith("tfds:") and ":" not in spec.removeprefix("tfds:"):
        raise ZooError(
            f"--eval_data={spec} would choose checkpoints on the test split; name a split, as in "
            f"{spec}:validation, or leave the flag out"
        )
    return open_labelled(spec, request.options, registry.get(request.model).wants, "test")


def _settings(request: TrainRequest, data: Opened, eval_data: Opened | None) -> dict[str, Any]:
    """What makes a run the run that it is."""

    def described(opened: Opened) -> dict[str, str]:
        return {
            "name": opened.source.name,
            "source": opened.spec,
            "fingerprint": opened.fingerprint,
        }

    settings = {
        "model": request.model,
        "hparams": parsing.to_json(request.hparams),
        "seed": request.seed,
        "data": described(data),
        "eval_data": described(eval_data) if eval_data else None,
        "eval_fraction": 0 if eval_data else request.eval_fraction,
        "reader_options": dataclasses.asdict(request.options),
        "best_metric": request.best_metric,
        "warm_start_from": request.warm_start_from,
    }
    return dict(json.loads(json.dumps(settings)))


def _start(
    request: TrainRequest,
    settings: dict[str, Any],
    data: Opened,
    eval_data: Opened | None,
    folder: RunFolder,
) -> Prepared:
    donor = Run(request.warm_start_from) if request.warm_start_from else None
    model = registry.get(request.model)
    layout = data.source.survey(model.wants)
    _announce(data, layout)
    draft = prepare.draft_schema(layout, Encoding.among(settings["hparams"]), model.wants.modality)
    best_metric = choose_metric(request.best_metric, model, task_of(draft))
    if donor:
        defaults = dataclasses.asdict(Encoding.among(parsing.to_json(model.hparams())))
        draft = warm_start.inherit_schema(draft, donor, data.spec, defaults)

    training, held_out = _cache(request, data, draft, settings["eval_fraction"])
    is_new = not folder.has(SCHEMA)
    try:
        if donor:
            warm_start.copy_vocabularies(donor, folder.path(SCHEMA))
        schema = prepare.fit_schema(draft, training, folder.path(SCHEMA))
        validation = _validation(held_out, eval_data, schema)
    except BaseException:
        if is_new and folder.has(SCHEMA):
            tf.io.gfile.rmtree(folder.path(SCHEMA))
        raise

    plan = make_plan(request, schema["examples"], {})
    hparams = request.hparams
    hparams = dataclasses.replace(
        hparams,
        total_steps=hparams.total_steps or plan.train_steps,
        steps_per_epoch=hparams.steps_per_epoch or hparams.steps_for(schema["examples"]),
    )
    config = {
        "format_version": FORMAT_VERSION,
        **settings,
        "hparams": parsing.to_json(hparams),
        "best_metric": best_metric,
        "best_direction": model.metrics.get(best_metric, "max"),
        "user_module": request.user_module,
        "plan": dataclasses.asdict(plan),
        "command": list(request.command),
        "versions": _versions(),
        "schema": {name: value for name, value in schema.items() if name != "directory"},
    }
    folder.write_json(CONFIG, config)
    return Prepared(Run(folder.root), plan, training, validation)


def _resume(request: TrainRequest, data: Opened, eval_data: Opened | None, run: Run) -> Prepared:
    training, held_out = _cache(request, data, run.schema, run.config["eval_fraction"])
    validation = _validation(held_out, eval_data, run.schema)
    earlier = run.config["plan"]
    plan = make_plan(request, run.schema["examples"], earlier)
    if plan.train_steps > earlier["train_steps"]:
        announce_extension(run.hparams, earlier["train_steps"], plan.train_steps)
    has_steps_left = plan.train_steps > max(run.checkpoints.steps(), default=0)
    if has_steps_left and dataclasses.asdict(plan) != earlier:
        run.config.update(plan=dataclasses.asdict(plan), command=list(request.command))
        run.folder.write_json(CONFIG, run.config)
    return Prepared(run, plan, training, validation)


def _cache(
    request: TrainRequest, data: Opened, schema: Schema, eval_fraction: float
) -> tuple[Shards, Evaluation | None]:
    shuffle = request.hparams.shuffle
    return prepare.cache_training(
        data, schema, seed=request.seed, shuffle=shuffle, eval_fraction=eval_fraction
    )


def _validation(held_out: Evaluation | None, given: Opened | None, schema: Schema) -> Evaluation:
    if given is not None:
        return prepare.cache_evaluation(given, schema)
    assert held_out is not None
    return held_out


def _announce(data: Opened, layout: Layout) -> None:
    about = getattr(data.source, "description", data.spec)
    _log.info("%s examples of %s: %s", f"{layout.rows:,}", data.source.name, about)
    _log.info("%s", terminal.schema_table(layout))
    for warning in layout.warnings:
        _log.warning("%s", warning)


def _versions() -> dict[str, str]:
    libraries = ("tensorflow-estimator", "numpy", "pyarrow")
    return {
        "estimator-zoo": zoo.__version__,
        "python": platform.python_version(),
        "tensorflow": tf.__version__,
        **{name: importlib.metadata.version(name) for name in libraries},
    }
