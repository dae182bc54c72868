"""What each command does, as a function. Only `load` is public here.

Importing this does not import TensorFlow, and a function imports only what it needs.
"""

import contextlib
import dataclasses
import itertools
import logging
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from input_fns import scratch
from input_fns.sources import STDIN, LabelledData, open_source
from input_fns.sources.source import ColumnSpec, ReaderOptions, Rows
from input_fns.store import cache
from zoo import models
from zoo.api import process
from zoo.base.errors import ZooError

if TYPE_CHECKING:
    from input_fns.sources.memory import InMemory
    from zoo.api.fitted import FittedModel
    from zoo.distribution.placement import Placement
    from zoo.heads.head import Head, Json
    from zoo.run.request import TrainRequest
    from zoo.run.training import Outcome
    from zoo.serving.columns import Batch
    from zoo.serving.predictor import Answer, Predictor
    from zoo.storage.checkpoints import Weights, Which
    from zoo.studies.search import SearchRequest

# Training sets the process's logging and environment, so its threads take turns.
_fitting = threading.RLock()

_EXPLAINED_ROWS, _EXPLAINED_CELLS = 2000, 200_000

_log = logging.getLogger(__name__)


def train(request: "TrainRequest", placement: "Placement | None" = None) -> "Outcome | None":
    """None in a cluster's other roles, which leave the outcome to the chief."""
    from zoo.run import training

    scratch.sweep()
    with cache.in_use():
        if placement is None:
            return training.train(request)
        from zoo.distribution import roles

        return roles.play(request, placement)


def search(request: "SearchRequest", placement: "Placement | None" = None) -> "Outcome | None":
    """None in a process that leaves the best trial to another."""
    from zoo.distribution.roles import OneMachine
    from zoo.run.optimisation import Trainer
    from zoo.studies import search

    if placement:
        for one in request.requests:
            placement.check(one.model, one.hparams)
    scratch.sweep()
    with cache.in_use():
        return search.search(request, OneMachine(placement) if placement else Trainer())


@contextlib.contextmanager
def fitting(before_import: Callable[[], None], *, verbose: bool, quiet: bool) -> Iterator[None]:
    """Sets the caller's process up as a command has its own, and puts it back afterwards."""
    with _fitting, process.borrowed(), cache.in_use():
        before_import()
        process.quieten_tensorflow(verbose)
        import tensorflow as tf

        from hooks import progress

        try:
            with progress.silenced() if quiet else process.logging_to_stderr():
                yield
        finally:
            # Each keeps a thread, and a file that a later run in the same folder must not inherit.
            tf.compat.v1.summary.FileWriterCache.clear()


def fit(request: "TrainRequest", placement: "Placement | None") -> "FittedModel":
    """`train` for a program that goes on afterwards."""
    from zoo.api.fitted import FittedModel
    from zoo.run.stopping import Stopped

    if placement and placement.cluster:
        raise ZooError(
            "TF_CONFIG names a cluster, whose tasks must be free to exit; start each with zoo train"
        )
    try:
        outcome = train(dataclasses.replace(request, is_always_new=True), placement)
    except Stopped as stopped:
        handler = signal.getsignal(stopped.signal_number)
        if stopped.signal_number != signal.SIGINT and callable(handler):
            handler(stopped.signal_number, None)
        raise KeyboardInterrupt(
            f"stopped and saved at step {stopped.step:,}; the same call with "
            f"model_dir={stopped.model_dir!r} goes on from there"
        ) from None
    assert outcome is not None
    return FittedModel(outcome.model_dir, outcome.export)


def as_data(data: Any, options: ReaderOptions, name: str = "data") -> "str | InMemory":
    """What `--data` takes stays as it is. Anything else is rows, which messages call `name`."""
    from input_fns.sources.memory import InMemory

    if isinstance(data, str | os.PathLike):
        return os.fsdecode(data)
    return InMemory.to_learn_from(data, options, name)


def evaluate(
    model_dir: str,
    data: Any,
    options: ReaderOptions,
    which: "Which",
    weights: "Weights",
    episodes: int | None = None,
    seed: int | None = None,
) -> tuple["Json", "Head"]:
    """The metrics, and the head that can explain them. The last two arguments are for an agent."""
    from input_fns.prepare import cache_evaluation
    from zoo.run.run import Run

    run = Run(model_dir)
    if run.model.experience:
        from zoo.run import player

        return player.test(run, data, which, weights, episodes, seed), run.head
    if (episodes, seed) != (None, None):
        raise ZooError("--episodes and --seed are for agents; leave them out")
    if data is None:
        raise ZooError("--data is required: a file, a folder, a glob or tfds:NAME[:SPLIT]")
    with cache.in_use():
        opened = _labelled(run.config, data, options)
        with run.snapshot(which) as checkpoint:
            examples = cache_evaluation(opened, run.schema)
            return run.evaluate(examples, checkpoint.prefix, weights), run.head


def _labelled(stored: dict[str, Any], data: Any, options: ReaderOptions) -> LabelledData:
    from zoo.run.cached_feed import open_data

    options = _for_later_data(stored, options, data)
    return open_data(as_data(data, options), options, _wanted(stored, options), "test")


def compare(
    model_dirs: Sequence[str],
    data: str | None,
    options: ReaderOptions,
    metric: str | None,
    page: str,
) -> "Json":
    """Also writes the page."""
    from zoo.reporting.comparison import write_page
    from zoo.reporting.records import read_records
    from zoo.storage import versions
    from zoo.storage.folder import EXPORTS, RunFolder
    from zoo.studies import comparison

    folders = [RunFolder(one) for one in model_dirs]
    names, records = [one.root for one in folders], list(map(read_records, folders))
    runs, answers = [], []
    for folder, run in zip(folders, records, strict=True):
        scores = evaluate(folder.root, data, options, "best", "averaged")[0] if data else None
        size = versions.size_of_newest(folder.path(EXPORTS))
        runs.append(comparison.describe(folder.root, run, scores, size))
        if data and folders[1:] and "episodes" not in (scores or ()):
            predictor = predictor_of(folder.root, "best", "averaged")
            with cache.in_use():
                source = _labelled(run.config, data, options).source
                blocks = source.read(predictor.head.schema.layout, labelled=True)
                answers.append(comparison.Answers.of(predictor, blocks))
    comparison.keep_what_differs(runs)
    if not data:
        comparison.warn_of_unlike_scores(names, records)
    margins = comparison.verdicts(names, records, answers, metric) if answers else []
    found = {"data": data, "runs": runs, "margins": margins}
    write_page(os.path.join(".", page) if os.path.basename(page) == page else page, found, records)
    return found


def export(model_dir: str, which: "Which", weights: "Weights", base: str | None) -> str:
    from zoo.run.run import Run

    run = Run(model_dir)
    with run.snapshot(which) as checkpoint:
        return run.export(checkpoint, weights, base)


def convert(
    model_dir: str,
    which: "Which",
    weights: "Weights",
    base: str | None,
    format: str,
    *,
    quantize: bool,
    data: str | None,
    options: ReaderOptions,
) -> str:
    """`export`, in another format than SavedModel."""
    from zoo.exports.portable.format import Format
    from zoo.run import conversion
    from zoo.run.cached_feed import open_data
    from zoo.run.run import Run

    chosen, run = Format.named(format)(), Run(model_dir)
    options = _for_later_data(run.config, options, data)
    with cache.in_use(), run.snapshot(which) as checkpoint:
        wanted = _wanted(run.config, options)
        source = open_data(data, options, wanted, "test").source if data else None
        base = base or run.folder.path(format)
        return conversion.export(
            run, checkpoint, weights, base, chosen, quantize=quantize, data=source
        )


def load(
    path: str | os.PathLike[str], *, checkpoint: "Which" = "best", weights: "Weights" = "averaged"
) -> "Predictor":
    """Loads a run folder, its `export/` folder or one version in that, for `predict(rows)`."""
    with process.borrowed():
        process.quieten_tensorflow()
        return predictor_of(os.fsdecode(path), checkpoint, weights)


def predictor_of(
    path: str, which: "Which", weights: "Weights", *, for_bulk: bool = False
) -> "Predictor":
    from zoo.serving.predictor import Predictor

    with export_of(path, which, weights) as version:
        return Predictor(version, for_bulk=for_bulk)


def predict(
    predictor: "Predictor",
    data: str,
    options: ReaderOptions,
    answer: "Answer | None",
    path: str | None,
    *,
    top: int | None = None,
    label: str | None = None,
    explained_by: str | None = None,
) -> Iterator["Batch"]:
    """Batches of answers for files. `path` is where they are to go, which is checked first.

    `label` is the one to rank by, and to explain. `explained_by` is the run folder or the export.
    """
    from zoo.serving import ranking

    choice = ranking.choose(predictor.head, label) if top or label else None
    blocks = _rows(predictor, data, options, path)
    if path and (suffix := predictor.head.file_suffix) and path.lower().endswith(suffix):
        answer = predictor.in_own_format
    if explained_by is not None:
        labels = {choice[0].part: choice[1]} if choice and choice[1] else {}
        answer, blocks = _explaining(predictor, explained_by, labels, blocks)
    if top and choice:
        return ranking.top(predictor.answered(blocks, None), top, choice, answer)
    return predictor.to_write(blocks, answer)


def _explaining(
    predictor: "Predictor", model_dir: str, labels: Mapping[str, str], blocks: Iterator[Rows]
) -> tuple["Answer", Iterator[Rows]]:
    """An export holds no training rows to compare with, so there the data's own stand in."""
    from zoo.serving import explanation
    from zoo.storage import assessment
    from zoo.storage.folder import RunFolder

    explainer = explanation.Explainer(predictor)
    reference = assessment.reference(RunFolder(model_dir), predictor.head.schema.layout)
    if not reference:
        first: list[Rows] = []
        while sum(map(len, first)) < _EXPLAINED_ROWS and (rows := next(blocks, None)):
            first.append(rows)
        if sum(map(len, first)) < 2:
            raise ZooError(
                f"{model_dir}: keeps no training rows to compare one row with; give more rows, "
                "or name the folder of a finished run on a table"
            )
        _log.info("%s keeps no training rows, so the average is that of --data.", model_dir)
        reference = explainer.reference(explanation.sample(first, _EXPLAINED_ROWS))
        blocks = itertools.chain(first, blocks)
    return explainer.answer(reference, labels), blocks


def explain(predictor: "Predictor", data: str, options: ReaderOptions) -> "Json":
    """Several targets count equally, and each also has its own shares."""
    from zoo.serving import explanation

    explainer = explanation.Explainer(predictor)
    size = min(_EXPLAINED_ROWS, max(100, _EXPLAINED_CELLS // len(explainer.columns)))
    cells = explanation.sample(_rows(predictor, data, options, None), size)
    if len(next(iter(cells.values()), ())) < 2:
        raise ZooError(f"{data}: importance needs several rows; for one, use zoo predict --explain")
    shares = explainer.importances(cells)
    totals = {column: sum(one[column] for one in shares) for column in explainer.columns}
    names = [head.schema.layout.label_column for head in predictor.head.parts()]
    targets = {"targets": dict(zip(names, shares, strict=True))} if shares[1:] else {}
    return {"importance": explanation.by_share(totals), **targets}


def _rows(
    predictor: "Predictor", data: str, options: ReaderOptions, path: str | None
) -> Iterator[Rows]:
    from zoo.serving import output

    described = predictor.description
    options = _for_later_data(described, options, data)
    wanted = _wanted(described, options)
    if path is not None:
        # Images are never in such a file, but stdin's list of their paths may be.
        reads_tables = "image" not in wanted.kinds or data == STDIN
        output.check(path, data, predictor.head.file_suffix, reads_tables=reads_tables)
    return predictor.read(open_source(data, options, wanted, "test"), data)


@contextlib.contextmanager
def export_of(path: str, which: "Which", weights: "Weights") -> Iterator[str]:
    """A version's folder. If a run has no export of these weights, it is a temporary one."""
    from zoo.storage import versions

    if which not in ("best", "latest") or weights not in ("averaged", "raw"):
        raise ZooError("checkpoint must be 'best' or 'latest', and weights 'averaged' or 'raw'")
    versions.refuse_other_formats(path)
    if version := versions.named_by(path):
        if (which, weights) != ("best", "averaged"):
            raise ZooError(
                f"{path}: is an export, which has one set of weights; name the run folder to "
                "choose a checkpoint or its raw weights"
            )
        versions.check(version)
        yield version
        return
    from zoo.run.run import Run  # only a run folder needs Estimator

    run = Run(path)
    step = run.step_of(which)
    if found := run.find_export(step, weights):
        yield found
        return
    with run.snapshot(which) as checkpoint, scratch.folder() as base:
        found = run.find_export(checkpoint.step, weights) if checkpoint.step != step else None
        yield found or run.export(checkpoint, weights, base)


def _wanted(stored: dict[str, Any], options: ReaderOptions) -> ColumnSpec:
    from zoo.storage.folder import edition_of

    wanted = models.of_run(stored).columns(options)
    return dataclasses.replace(wanted, edition=edition_of(stored))


def _for_later_data(stored: Mapping[str, Any], given: ReaderOptions, data: Any) -> ReaderOptions:
    """Adds the run's reader flags that say what data means; readers remember a file's form."""
    trained_with = stored["reader_options"]
    are_its_nodes = isinstance(data, str) and data == stored.get("data", {}).get("source")
    return dataclasses.replace(
        given,
        split_column=given.split_column or trained_with.get("split_column"),
        edges=given.edges or (trained_with.get("edges") if are_its_nodes else None),
        label_map={**trained_with["label_map"], **given.label_map},
        tfds_data_dir=given.tfds_data_dir or trained_with["tfds_data_dir"],
    )
