"""Makes a folder ready to train in: a new run, or one that goes on."""

import dataclasses
import importlib.metadata
import logging
import platform
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

import zoo
from input_fns import fitted_files, prepare, typed_json
from input_fns.schema import Schema
from input_fns.sources import LabelledData
from input_fns.sources.names import NameIndex
from input_fns.sources.source import GROUP, SPLIT, TIME, WEIGHT, Layout
from zoo import models
from zoo.base.errors import ZooError
from zoo.display import terminal
from zoo.heads.head import Head
from zoo.hparams import HParams, parsing
from zoo.run import (
    cached_feed,
    capacity,
    differences,
    environment_feed,
    inheritance,
    pretrained,
    refitting,
)
from zoo.run.cached_feed import CachedFeed, open_eval_data, open_training_data
from zoo.run.environment_feed import EnvironmentFeed
from zoo.run.feed import Feed
from zoo.run.history import check_metric
from zoo.run.plan import Plan, announce_extension, make_plan, plan_to_resume
from zoo.run.request import TrainRequest
from zoo.run.run import Run
from zoo.storage.checkpoints import Checkpoints
from zoo.storage.documents import Document
from zoo.storage.folder import (
    BEST,
    CONFIG,
    EXPORTS,
    FORMAT_VERSION,
    METRICS,
    SCHEMA,
    RunFolder,
    edition_of,
)

_ROLES = {
    WEIGHT: "Rows are weighted by",
    GROUP: "The held-out part takes whole groups of",
    TIME: "The held-out part takes the latest rows by",
    SPLIT: "Only the labels of train and val are read, by",
}

_OF_FOLDS = ("folds", "fold", "train_steps", "epochs", "eval_every", "patience")

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Prepared:
    run: Run
    plan: Plan
    feed: Feed
    known_scores: dict[str, Any] | None = None  # to record in place of an evaluation

    @property
    def cached(self) -> CachedFeed:
        """The feed, for what no agent does: folds, and several devices."""
        assert isinstance(self.feed, CachedFeed)
        return self.feed

    def amended(self, plan: Plan, **entries: Any) -> "Prepared":
        """Changes the config.json of a run that has not taken a step."""
        folder = self.run.folder
        folder.write_json(CONFIG, {**self.run.config, **entries, "plan": dataclasses.asdict(plan)})
        return dataclasses.replace(self, run=Run(folder.root), plan=plan)


def set_up(request: TrainRequest, data: LabelledData, folder: RunFolder) -> Prepared:
    environment_feed.check_flags(request)
    if not _has_begun(folder):
        return _start(request, data, open_eval_data(request), folder)
    stored, edition = folder.read_config(), request.edition
    if (request := as_it_began(request, folder.root)).edition != edition:
        data = open_training_data(request)
    eval_data = open_eval_data(request)
    differences.refuse_another_run(folder, stored, _settings(request, data, eval_data))
    return _resume(request, data, eval_data, Run(folder.root))


def join(request: TrainRequest, model_dir: str) -> Prepared:
    """For a run that another process has set up. It fills this machine's cache, and no more."""
    run = Run(model_dir)
    request = _with_its_defaults(as_it_began(request, model_dir), run.config)  # even if unsaved
    data, eval_data = open_training_data(request), open_eval_data(request)
    differences.refuse_another_run(run.folder, run.config, _settings(request, data, eval_data))
    return Prepared(run, Plan(**run.config["plan"]), CachedFeed.of(run, request, data, eval_data))


def as_it_began(request: TrainRequest, model_dir: str | None) -> TrainRequest:
    """With the edition and the defaults of the run in that folder, if it has one that has saved."""
    if not model_dir or not (folder := RunFolder(model_dir)).has(CONFIG) or not _has_begun(folder):
        return request
    stored = folder.read_config()
    request = dataclasses.replace(request, edition=edition_of(stored))
    return _with_its_defaults(request, stored)


def _with_its_defaults(request: TrainRequest, stored: Document) -> TrainRequest:
    if stored["model"] != request.model or not (names := stored.get("hparams_from_data")):
        return request
    hparams = parsing.build(type(request.hparams), stored["hparams"])
    return _with_defaults(request, {name: getattr(hparams, name) for name in names})


def _with_defaults(request: TrainRequest, defaults: Mapping[str, Any]) -> TrainRequest:
    unset = {name: defaults[name] for name in defaults.keys() - request.given_hparams}
    return dataclasses.replace(request, hparams=dataclasses.replace(request.hparams, **unset))


def _has_begun(folder: RunFolder) -> bool:
    """An earlier try that never saved has left no model to protect."""
    if not folder.has(CONFIG):
        differences.refuse_foreign_files(folder)
        return False
    folder.read_config()  # which refuses one that is not ours
    if Checkpoints(folder.root).steps() or Checkpoints(folder.path(BEST)).steps():
        return True
    if folder.has(METRICS) or folder.has(EXPORTS):
        raise ZooError(f"{folder.root}: has lost its checkpoints; name a new --model_dir")
    return False


def _settings(
    request: TrainRequest, data: LabelledData, eval_data: LabelledData | None
) -> dict[str, Any]:
    """What makes a run the run that it is."""

    def described(opened: LabelledData) -> dict[str, str]:
        return {
            "name": opened.source.name,
            "source": opened.spec,
            "fingerprint": opened.fingerprint,
        }

    settings = {
        "model": request.model,
        "hparams": request.hparams,
        "seed": request.seed,
        "data": described(data),
        "eval_data": described(eval_data) if eval_data else None,
        "eval_fraction": 0 if eval_data else request.eval_fraction,
        "reader_options": request.options,
        "best_metric": request.best_metric,
        "warm_start_from": request.warm_start_from,
        "folds": request.folds and {name: getattr(request, name) for name in _OF_FOLDS},
        **environment_feed.teachers_named(request),
    }
    return dict(typed_json.dump(settings))


def _start(
    request: TrainRequest, data: LabelledData, eval_data: LabelledData | None, folder: RunFolder
) -> Prepared:
    donor = Run(request.warm_start_from) if request.warm_start_from else None
    model = models.get(request.model)
    if request.folds and not model.columns(request.options).label_kind:
        raise ZooError(
            f"--folds needs labels to predict, and {request.model} has none; leave it out"
        )
    layout = data.survey(model.columns(request.options))
    _announce(data, layout)
    if request.folds and donor and donor.config["data"].get("fingerprint") == data.fingerprint:
        _log.warning("%s learnt from these rows, which flatters every fold", donor.folder.root)
    defaults = _defaults(request, layout, donor)
    request = _with_defaults(request, defaults)
    pretrained.check_tuning(request.hparams, donor)
    settings = _settings(request, data, eval_data)
    draft = model.data.draft(layout, settings["hparams"], request.options)
    head = Head.of(draft)
    directions = {**model.metrics, **head.directions()}
    if request.best_metric:
        check_metric(request.best_metric, list(directions), head.metrics_per_class())
    if not model.is_users_own:  # which may give these names a meaning of its own
        _check_threshold(head, request.hparams)
    if donor:
        draft = inheritance.inherit_schema(draft, donor, data.spec, model.hparams(**defaults))

    feed: EnvironmentFeed | CachedFeed
    if model.experience:
        feed = EnvironmentFeed(request, data, draft)
        schema = dataclasses.replace(draft, examples=feed.demonstrations)
        request = feed.with_length(request, is_new=True)
    else:
        schema, feed = _fitted(request, data, eval_data, draft, donor, folder)

    usual = next(iter(model.metrics), None) or Head.of(schema).default_metric(request.hparams)
    usual = "loss" if usual == "accuracy" and model.overfits_quickly else usual
    best_metric = request.best_metric or usual
    plan = make_plan(request, schema.examples)
    hparams = request.hparams
    hparams = dataclasses.replace(
        hparams,
        total_steps=hparams.total_steps or plan.train_steps,
        steps_per_epoch=hparams.steps_per_epoch or hparams.steps_for(schema.examples) or None,
    )
    config = {
        "format_version": FORMAT_VERSION,
        **settings,
        "hparams": typed_json.dump(hparams),
        "hparams_from_data": sorted(defaults.keys() - request.given_hparams),
        "best_metric": best_metric,
        "best_direction": directions.get(best_metric, "max"),
        "user_module": request.user_module,
        "plan": dataclasses.asdict(plan),
        "command": list(request.command),
        "versions": _versions(),
        "schema": schema.to_json(),
    }
    folder.write_json(CONFIG, config)
    capacity.check_training(request, run := Run(folder.root), feed)
    if isinstance(feed, CachedFeed):
        feed = feed.completed(run, request, data)
    return Prepared(run, plan, feed)


def _fitted(
    request: TrainRequest,
    data: LabelledData,
    eval_data: LabelledData | None,
    draft: Schema,
    donor: Run | None,
    folder: RunFolder,
) -> tuple[Schema, CachedFeed]:
    """Caches the data, and fits the schema to its training part."""
    is_new, fraction = not folder.has(SCHEMA), 0 if eval_data else request.eval_fraction
    try:
        if donor:
            inheritance.copy_vocabularies(donor, folder.path(SCHEMA))
        draft = prepare.fit_first(draft, folder.path(SCHEMA))
        capacity.check_images(request, draft)
        training, held_out = cached_feed.cache(request, data, draft, fraction)
        schema = prepare.fit_schema(draft, training, folder.path(SCHEMA))
        schema = dataclasses.replace(schema, checksums=fitted_files.checksums(schema.directory))
        validation = cached_feed.validation_data(held_out, eval_data, schema)
        pretrained.announce(models.get(request.model), schema, request.hparams)
        for note in Head.of(schema).notes(request.hparams):
            _log.info("%s", note)
    except BaseException:
        if is_new and folder.has(SCHEMA):
            tf.io.gfile.rmtree(folder.path(SCHEMA))
        raise
    return schema, CachedFeed(training, validation)


def _defaults(request: TrainRequest, layout: Layout, donor: Run | None) -> dict[str, Any]:
    """Those that follow a donor, the data and a checkpoint. Each sees the ones before it."""
    model = models.get(request.model)
    kept = inheritance.inherit_checkpoint(request.model, donor) if donor else {}
    found = {**model.defaults_for(layout, _with_defaults(request, kept).hparams), **kept}
    found |= {**pretrained.defaults(model, _with_defaults(request, found).hparams, donor), **kept}
    return inheritance.inherit_defaults(found, donor) if donor else found


def _check_threshold(head: Head, hparams: HParams) -> None:
    labels = [label for part in head.parts() if part.is_binary for label in part.schema.target.ids]
    for name in ("decision_threshold", "positive_label"):
        if getattr(hparams, name) is not None and not labels:
            raise ZooError(
                f"{name} is for a label with two classes, and there is none; leave it out"
            )
    if hparams.positive_label not in (None, *labels):
        raise ZooError(
            f"positive_label is {hparams.positive_label!r}, but the labels are "
            f"{', '.join(map(repr, labels))}"
        )


def _resume(
    request: TrainRequest, data: LabelledData, eval_data: LabelledData | None, run: Run
) -> Prepared:
    feed: Feed
    if run.model.experience:
        feed = EnvironmentFeed(request, data, run.schema)
        request = feed.with_length(request, is_new=False)
    else:
        refitting.refit_damaged_files(run, request, data)
        feed = CachedFeed.of(run, request, data, eval_data)
    earlier = run.config["plan"]
    plan = plan_to_resume(request, run.schema.examples, run.config)
    if plan.train_steps > earlier["train_steps"]:
        announce_extension(run.hparams, earlier["train_steps"], plan.train_steps)
    has_steps_left = plan.train_steps > max(run.checkpoints.steps(), default=0)
    if has_steps_left and dataclasses.asdict(plan) != earlier:
        run.config.update(plan=dataclasses.asdict(plan), command=list(request.command))
        run.folder.write_json(CONFIG, run.config)
    return Prepared(run, plan, feed)


def _announce(data: LabelledData, layout: Layout) -> None:
    if layout.spaces:
        _log.info("In %s, %s.", data.spec, layout.spaces)
        return
    about = data.source.description or data.spec
    _log.info("%s examples of %s: %s", f"{layout.rows:,}", data.source.name, about)
    _log.info("%s", terminal.schema_table(layout))
    for note in layout.task_notes:
        _log.info("Task: %s.", note)
    for role, name in data.options.roles.items():
        is_input = NameIndex(layout.origins().values()).find(name)
        also = "" if is_input else "; it is no input, unless --column_types gives it a type"
        _log.info("%s %r%s.", _ROLES[role], name, also)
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
