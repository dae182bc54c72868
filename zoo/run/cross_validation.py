"""`--folds`: a model for each fold, and then the one to keep, which learns from all the rows.

A fold's model is an ordinary run on the other folds. It holds a part of those out to choose its
checkpoint, so that nothing is chosen on the rows that score it.
"""

import contextlib
import dataclasses
import logging
import statistics
import time
from collections.abc import Iterator

import tensorflow as tf

import hooks
from hooks import progress
from input_fns.sources import LabelledData
from zoo.base.errors import ZooError
from zoo.display import terminal
from zoo.heads.head import Json
from zoo.run import cached_feed, out_of_fold, time_limit
from zoo.run.assessment import Evidence
from zoo.run.loop import Listener
from zoo.run.optimisation import Trained, Trainer, Watchers, optimise
from zoo.run.out_of_fold import Pool
from zoo.run.plan import make_plan
from zoo.run.preparation import Prepared, set_up
from zoo.run.request import TrainRequest
from zoo.run.stopping import Stopped
from zoo.storage.folder import FOLD_RUNS, FOLDS, METRICS, OUT_OF_FOLD, RunFolder

_DISCARDED = f"{FOLD_RUNS}.discarded"  # so that a kill leaves no half of them to resume from

_log = logging.getLogger(__name__)


@contextlib.contextmanager
def trained(
    request: TrainRequest, data: LabelledData, final: Prepared, trainer: Trainer
) -> Iterator[tuple[Trained, Evidence | None]]:
    """Trains all the models. The folds' own are removed when the block has ended well."""
    folder = final.run.folder
    if folder.has(_DISCARDED):
        tf.io.gfile.rmtree(folder.path(_DISCARDED))
    folder.set_aside_if_damaged(METRICS)
    folder.set_aside_if_damaged(FOLDS)
    best, evidence = final.run.history().best, None
    if best and folder.has(FOLDS) and folder.has(OUT_OF_FOLD) and not folder.has(FOLD_RUNS):
        _log.info("%s has already finished.", folder.root)
        yield Trained(best), None
        return

    pool = Pool()
    for _ in train_folds(request, data, folder, trainer, pool):
        metric = final.run.config["best_metric"]
        if found := out_of_fold.spread(pool.scores()[0][-1:], metric).get(metric):
            score = terminal.number(found["mean"])
            _log.info("Fold %d of %d: %s %s.", len(pool.folds), request.folds, metric, score)
    each, together = pool.scores()
    _record(request, data, final, pool, each, together)

    if not final.run.has_saved:
        final = _as_long_as_the_folds(request, final, pool)
    final = dataclasses.replace(final, known_scores=together)
    unlimited = dataclasses.replace(request, time_limit=None)
    result = optimise(unlimited, final, trainer, Watchers.of(request, final))
    last = pool.folds[-1]
    assert last.cached.out_of_fold
    unseen = dataclasses.replace(last.cached, validation=last.cached.out_of_fold)
    evidence = Evidence(last.run, unseen, last.run.checkpoint("best"), each[-1])
    yield result, evidence
    tf.io.gfile.rename(folder.path(FOLD_RUNS), folder.path(_DISCARDED))
    tf.io.gfile.rmtree(folder.path(_DISCARDED))


def train_folds(
    request: TrainRequest,
    data: LabelledData,
    folder: RunFolder,
    trainer: Trainer,
    pool: Pool,
    on_evaluation: Listener = lambda step, scores: None,
) -> Iterator[Trained]:
    """Adds one fold after another to the pool, and yields after each."""
    for number in range(1, (request.folds or 0) + 1):
        own = dataclasses.replace(request, fold=number, time_limit=None, keep_checkpoints=1)
        tf.io.gfile.makedirs(path := folder.path(FOLD_RUNS, str(number)))
        began = time.monotonic()
        with progress.silenced():
            fold = set_up(own, data, RunFolder(path))
        if not fold.run.has_saved:
            if pool.folds:
                shortening = time_limit.shortening_of(pool.folds[0])
            else:
                shortening = _fitting(request, data, fold, time.monotonic() - began)
            fold = time_limit.shortened(own, fold, shortening)
        size, steps = fold.run.hparams.batch_size, fold.plan.train_steps
        bar = hooks.ProgressHook(batch_size=size, total_steps=steps)
        try:
            result = optimise(own, fold, trainer, Watchers([bar], on_evaluation))
        except Stopped as stopped:
            raise Stopped(stopped.signal_number, stopped.step, folder.root) from None
        pool.add(fold)
        yield result


def _fitting(
    request: TrainRequest, data: LabelledData, first: Prepared, seconds_to_set_up: float
) -> time_limit.Shortening:
    """All the models are shortened alike, or the folds would say little about the last."""
    if request.time_limit is None:
        return time_limit.shortening_of(first)
    folds, count = cached_feed.folds_of(request, data, first.run.schema), request.folds or 0
    sizes = [folds.to_learn_from(number).examples for number in (*range(1, count + 1), None)]
    kept = first.cached.training.examples / sizes[0]
    examples = [*(round(kept * size) for size in sizes[:-1]), sizes[-1]]
    as_set = dataclasses.replace(request, hparams=first.run.hparams)
    plans = [make_plan(as_set, size) for size in examples]
    speed = time_limit.rehearse(first, request.time_limit.left() / count)
    predicting = speed.of_predicting(sizes[-1] / count / first.cached.validation.shards.examples)
    return time_limit.choose(request, speed, plans, count * (predicting + seconds_to_set_up))


def _record(
    request: TrainRequest,
    data: LabelledData,
    final: Prepared,
    pool: Pool,
    each: list[Json],
    together: Json,
) -> None:
    folder, runs = final.run.folder, [fold.run for fold in pool.folds]
    if together.get("loss") is None:
        raise ZooError(
            f"{folder.root}: the out-of-fold loss is not finite; train in a new --model_dir with a "
            "lower learning_rate"
        )
    for run in runs if "calibration" in together else ():
        run.history().recalibrate(together["calibration"])
    numbers = cached_feed.folds_of(request, data, final.run.schema).numbers
    out_of_fold.write_predictions(folder.path(OUT_OF_FOLD), runs, data, numbers)
    folder.write_json(FOLDS, out_of_fold.spread(each, final.run.config["best_metric"]))


def _as_long_as_the_folds(request: TrainRequest, final: Prepared, pool: Pool) -> Prepared:
    """It has no validation data, so it stops as far into its schedule as the folds were best."""
    final = time_limit.shortened(request, final, time_limit.shortening_of(pool.folds[0]))
    fraction = statistics.median(
        fold.run.checkpoint("best").step / fold.plan.train_steps for fold in pool.folds
    )
    plan = final.plan
    steps = max(1, round(fraction * plan.train_steps))
    save_every = plan.save_every or plan.eval_every
    return final.amended(
        dataclasses.replace(
            plan, train_steps=steps, eval_every=steps, save_every=save_every, patience=0
        )
    )
