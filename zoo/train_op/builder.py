"""From a loss to a train op."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from hooks import signals
from zoo.base.errors import ZooError
from zoo.hparams.train_op import TrainOpHParams
from zoo.hparams.validation import from_mapping
from zoo.train_op import averaging, counters, non_finite, replicas, rows, schedules
from zoo.train_op.accumulation import accumulate
from zoo.train_op.batch import Batch, as_scalar, mean, weighted_sum
from zoo.train_op.clipping import clip_gradients, scale_gradients
from zoo.train_op.optimizers import optimize
from zoo.train_op.optimizers.step import Step, targets
from zoo.train_op.optimizers.yellowfin import tuned_rate
from zoo.train_op.plan import Plan, make_plan
from zoo.train_op.regularization import add_l2_gradients, l2_loss
from zoo.train_op.selection import choose_variables
from zoo.train_op.state import assign, read, when
from zoo.train_op.update_ops import run_update_ops


@dataclasses.dataclass(frozen=True, eq=False)
class Training:
    op: tf.Operation
    alarm: non_finite.Alarm  # the caller raises it
    losses: dict[str, tf.Tensor]  # of this run, over all replicas
    signal: signals.Update


def build_train_op(
    loss: tf.Tensor,
    hparams: TrainOpHParams | Mapping[str, Any],
    *,
    weight: tf.Tensor | float | None = None,
    variables: Iterable[tf.Variable] | None = None,
) -> tf.Operation:
    """An op that learns from one batch. docs/train-op.md is the reference.

    `loss` is the weighted mean over the batch, and `weight` the sum of its weights, such as the
    number of tokens. `variables` defaults to the trainable ones. The first train op of a graph
    advances the global step, and any others follow it.
    """
    training = build_training(loss, hparams, weight=weight, variables=variables)
    with tf.control_dependencies([training.op]):
        return training.alarm.assertion()


def build_training(
    loss: tf.Tensor,
    hparams: TrainOpHParams | Mapping[str, Any],
    *,
    weight: tf.Tensor | float | None = None,
    variables: Iterable[tf.Variable] | None = None,
) -> Training:
    """Each replica takes its own gradients; all that follows is built once, for all of them."""
    if tf.executing_eagerly() or tf.inside_function():
        raise ZooError("a train op needs a graph: build it in a model_fn, or inside a tf.Graph")
    settings = from_mapping(TrainOpHParams, hparams)
    counters.global_step()  # creates it, outside Estimator
    chosen = choose_variables(settings, variables)
    loss = as_scalar("loss", loss)
    weight = as_scalar("weight", 1.0 if weight is None else weight)
    gradients = tf.gradients(loss, chosen)
    batch = Batch(loss, weight, [gradient for gradient in gradients if gradient is not None])
    if _combines(settings):
        batch = weighted_sum(batch)

    def for_all_replicas(strategy: tf.distribute.Strategy, batch: Batch) -> Training:
        plan = make_plan(settings, chosen, gradients)
        total = replicas.add_up(strategy, batch, plan.selection.variables)
        copies = replicas.for_each_copy(strategy, lambda batch: _update(batch, plan), total)
        signals.record_update(copies[0].signal)
        for name, value in copies[0].losses.items():
            signals.record_loss(name, value)
        return dataclasses.replace(copies[0], op=tf.group([copy.op for copy in copies]))

    with tf.name_scope("update"):
        return replicas.once(for_all_replicas, batch)


def _update(batch: Batch, plan: Plan) -> Training:
    hparams, state = plan.hparams, plan.state
    parameters, variables = plan.selection.parameters, plan.selection.variables
    last = counters.is_last_micro_step(hparams.accumulate_steps)
    writes = []

    by_kernel = map(replicas.kernel_may_write, variables)
    batch = batch._replace(gradients=list(map(rows.sum_repeats, batch.gradients, by_kernel)))
    losses = _losses(batch, plan)
    if hparams.accumulate_steps > 1:
        batch, kept = accumulate(batch, variables, last, state)
        writes.append(kept)
    if _combines(hparams):
        batch = mean(batch)
    gradients = add_l2_gradients(batch.gradients, parameters, hparams.l2)
    gradients = scale_gradients(gradients, parameters)
    squares = rows.squared_norms([rows.values(gradient) for gradient in gradients])
    norm = tf.sqrt(tf.reduce_sum(squares))
    clipped = clip_gradients(gradients, squares, parameters, hparams)
    rate = schedules.learning_rate(hparams, counters.global_step())

    # Every write below waits for the verdict, and so for every read that the loss needs.
    limit = hparams.max_skipped_steps
    loss = batch.loss + losses["l2"] if "l2" in losses else batch.loss
    verdict = non_finite.judge(loss, batch.weight, norm, last, limit, state)
    dropped = last & ~verdict.applies
    statistics = run_update_ops(plan.update_ops, dropped, hparams.accumulate_steps, state)
    with tf.control_dependencies([statistics]):  # an update op may read the weights
        applied = when(verdict.applies, lambda: _apply(clipped.gradients, rate, plan))
    writes += [statistics, applied, verdict.counted]
    # The step that ends training never closes, so nothing that saves by steps will save it.
    closes = last & ~verdict.fatal
    step = counters.global_step() + tf.cast(closes, tf.int64)
    with tf.control_dependencies(writes):
        done = counters.advance(step, last) if plan.owns_clock else tf.no_op()
        rate = tuned_rate(rate, state) if hparams.optimizer == "yellowfin" else rate

    signal = signals.Update(
        gradients=list(zip(gradients, variables, strict=True)),
        without_gradient=plan.selection.without_gradient,
        frozen=plan.selection.frozen,
        step=step,
        closes_step=closes,
        learning_rate=rate,
        norm_before_clipping=norm,
        norm_after_clipping=clipped.norm,
        clipped=clipped.changed,
        skipped=verdict.skipped,
    )
    return Training(done, non_finite.alarm(verdict, squares, variables, limit), losses, signal)


def _apply(
    gradients: Sequence[signals.Gradient], rate: tf.Tensor, plan: Plan
) -> list[tf.Operation]:
    hparams, state, variables = plan.hparams, plan.state, plan.selection.variables
    counter = state.shared(averaging.UPDATES, 0, tf.int64)
    updates = read(counter)
    started = [averaging.start_averages(variables, updates, state)] if hparams.ema_decay else []
    step = Step(
        targets(gradients, plan.selection.parameters, rate, hparams), hparams, state, updates
    )
    with tf.control_dependencies(started):
        writes = [tf.group(optimize(step))]
    if hparams.ema_decay:
        with tf.control_dependencies(writes):
            writes = averaging.update_averages(
                variables, gradients, updates, hparams.ema_decay, state
            )
    return [*writes, assign(counter, updates + 1)]


def _losses(batch: Batch, plan: Plan) -> dict[str, tf.Tensor]:
    data = (
        tf.math.divide_no_nan(batch.loss, batch.weight) if _combines(plan.hparams) else batch.loss
    )
    l2 = l2_loss(batch.gradients, plan.selection.parameters, plan.hparams.l2)
    return {"total": data, "data": data} | ({} if l2 is None else {"total": data + l2, "l2": l2})


def _combines(hparams: TrainOpHParams) -> bool:
    """A step of one batch is a mean already, which saves two passes over the gradients."""
    return hparams.accumulate_steps > 1 or replicas.count() > 1
