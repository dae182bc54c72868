"""From a loss to a train op."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from hooks import signals
from zoo.base.errors import ZooError
from zoo.hparams.train_op import TrainOpHParams
from zoo.hparams.validation import from_mapping
from zoo.train_op import averaging, counters, kronecker, replicas, rows, schedules
from zoo.train_op.accumulation import LossAndGradients, accumulate
from zoo.train_op.clipping import clip_gradients, global_norm
from zoo.train_op.non_finite import FiniteCheck, NonFiniteHook
from zoo.train_op.optimizers import VariableUpdate, adam, optimize
from zoo.train_op.optimizers.kfac import Curvature
from zoo.train_op.optimizers.yellowfin import tuned_rate
from zoo.train_op.regularization import add_l2_gradients, l2_loss
from zoo.train_op.selection import Selection, choose_variables
from zoo.train_op.state import State, assign, name_of, read, when
from zoo.train_op.update_ops import UpdateOps

_BUILDERS = ("zoo", "train_ops")


@dataclasses.dataclass(frozen=True, eq=False)
class TrainOp:
    op: tf.Operation
    hook: NonFiniteHook  # the caller runs it, or its assertion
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
    built = build(loss, from_mapping(TrainOpHParams, hparams), weight, variables)
    with tf.control_dependencies([built.op]):
        return built.hook.assertion()


def build(
    loss: tf.Tensor, hparams: TrainOpHParams, weight: Any, variables: Iterable[tf.Variable] | None
) -> TrainOp:
    """Each replica takes its own gradients; all that follows is built once, for all of them."""
    if tf.executing_eagerly() or tf.inside_function():
        raise ZooError("a train op needs a graph: build it in a model_fn, or inside a tf.Graph")
    counters.global_step()  # creates it, outside Estimator
    chosen = choose_variables(hparams, variables)
    loss = as_scalar("loss", loss)
    weight = as_scalar("weight", 1.0 if weight is None else weight)
    layers = kronecker.find_layers(loss, chosen) if hparams.optimizer == "kfac" else []
    found = tf.gradients(loss, [*chosen, *(layer.product.outputs[0] for layer in layers)])
    gradients, slopes = found[: len(chosen)], zip(layers, found[len(chosen) :], strict=True)
    factors = {layer: layer.factors(one, hparams) for layer, one in slopes if one is not None}
    present = [gradient for gradient in gradients if gradient is not None]
    batch = LossAndGradients(loss, weight, present, tf.nest.flatten([*factors.values()]))
    # A step of one batch is a mean already, which saves two passes over the gradients.
    as_sums = hparams.accumulate_steps > 1 or replicas.count() > 1

    def for_all_replicas(strategy: tf.distribute.Strategy, batch: LossAndGradients) -> TrainOp:
        selection = Selection(hparams, chosen, gradients)
        builder = _UpdateBuilder(hparams, selection, as_sums, list(factors))
        total = replicas.add_up(strategy, batch, selection.variables)
        copies = replicas.for_each_copy(strategy, builder.update, total)
        signals.record_update(copies[0].signal)
        for name, value in copies[0].losses.items():
            signals.record_loss(name, value)
        return dataclasses.replace(copies[0], op=tf.group([copy.op for copy in copies]))

    with tf.name_scope("update"):
        return replicas.once(for_all_replicas, batch.weighted_sum() if as_sums else batch)


def as_scalar(name: str, value: Any) -> tf.Tensor:
    tensor = tf.cast(value, tf.float32)
    if tensor.shape.rank and tensor.shape.num_elements() != 1:
        raise ZooError(f"{name} must be one number for the whole batch, not shape {tensor.shape}")
    return tensor if tensor.shape.rank == 0 else tf.reshape(tensor, [])


class _UpdateBuilder:
    """Builds one train op's update, for each copy of the variables."""

    def __init__(
        self,
        hparams: TrainOpHParams,
        selection: Selection,
        as_sums: bool,
        layers: Sequence[kronecker.KroneckerLayer],
    ) -> None:
        self.hparams, self.selection, self.as_sums = hparams, selection, as_sums
        self.layers = layers
        if hparams.optimizer == "kfac":
            kronecker.announce(layers, selection.variables)
        earlier = tf.compat.v1.get_collection(_BUILDERS)
        for other in earlier:
            self._check_can_share_graph(other)
        self.update_ops = UpdateOps(hparams, selection)
        self.state, self.advances_step = State(len(earlier)), not earlier
        tf.compat.v1.add_to_collection(_BUILDERS, self)

    def update(self, batch: LossAndGradients) -> TrainOp:
        hparams, state = self.hparams, self.state
        parameters, variables = self.selection.parameters, self.selection.variables
        last = counters.is_last_micro_step(hparams.accumulate_steps)
        writes = []

        by_kernel = map(replicas.kernel_may_write, variables)
        batch = batch._replace(gradients=list(map(rows.sum_repeats, batch.gradients, by_kernel)))
        data = tf.math.divide_no_nan(batch.loss, batch.weight) if self.as_sums else batch.loss
        l2 = l2_loss(batch.gradients, parameters, hparams.l2)
        losses = {"total": data, "data": data}
        if hparams.accumulate_steps > 1:
            batch, kept = accumulate(batch, variables, last, state)
            writes.append(kept)
        loss, weight, gradients, factors = batch.mean() if self.as_sums else batch
        if l2 is not None:
            losses |= {"total": data + l2, "l2": l2}
            loss, gradients = loss + l2, add_l2_gradients(gradients, parameters, hparams.l2)
        scaled = list(map(rows.Scaled, gradients, [p.group.gradient_scale for p in parameters]))
        gradients = [gradient.product for gradient in scaled]
        squares = rows.squared_norms(gradients)
        norm = global_norm(squares)  # one NaN or infinity in any gradient shows here
        clipped = clip_gradients(scaled, squares, parameters, hparams)
        rate = schedules.learning_rate(hparams, counters.global_step())

        # Every write below waits for the check, and so for every read that the loss needs.
        limit = hparams.max_skipped_steps
        values = [loss, weight, norm, *map(tf.linalg.trace, factors)]
        check = FiniteCheck(values, last & tf.not_equal(weight, 0.0), limit, state)
        statistics = self.update_ops.run(last & ~check.applies, state)
        with tf.control_dependencies([statistics]):  # an update op may read the weights
            applied = when(check.applies, lambda: self._apply(clipped.gradients, factors, rate))
        # The step that ends training never closes, so nothing that saves by steps will save it.
        closes = last & ~check.fatal
        step = counters.global_step() + tf.cast(closes, tf.int64)
        with tf.control_dependencies([*writes, statistics, applied, check.counted]):
            done = counters.advance(step, last) if self.advances_step else tf.no_op()
            rate = tuned_rate(rate, state) if hparams.optimizer == "yellowfin" else rate

        signal = signals.Update(
            gradients=list(zip(gradients, variables, strict=True)),
            without_gradient=self.selection.without_gradient,
            frozen=self.selection.frozen,
            step=step,
            closes_step=closes,
            learning_rate=rate,
            norm_before_clipping=norm,
            norm_after_clipping=clipped.norm,
            clipped=clipped.changed,
            skipped=check.skipped,
        )
        return TrainOp(done, NonFiniteHook(check.fatal, squares, variables, limit), losses, signal)

    def _apply(
        self, gradients: Sequence[rows.Scaled], factors: Sequence[tf.Tensor], rate: tf.Tensor
    ) -> list[tf.Operation]:
        state, decay, variables = self.state, self.hparams.ema_decay, self.selection.variables
        counter = state.shared(averaging.UPDATES, 0, tf.int64)
        earlier = read(counter)
        started = [averaging.start_averages(variables, earlier, state)] if decay else []
        if not self.hparams.sparse_updates:
            gradients = [
                one if adam.is_fused(self.hparams.optimizer, v) else rows.whole(one, v)
                for one, v in zip(gradients, variables, strict=True)
            ]
        pairs = zip(self.selection.parameters, gradients, strict=True)
        updates = [VariableUpdate(parameter, clipped, rate, state) for parameter, clipped in pairs]
        with tf.control_dependencies(started):
            curvature = Curvature(self.layers, factors)
            writes = [tf.group(optimize(updates, curvature, earlier, self.hparams, state))]
        if decay:
            with tf.control_dependencies(writes):
                writes = averaging.update_averages(updates, earlier, decay)
        return [*writes, assign(counter, earlier + 1)]

    def _check_can_share_graph(self, other: "_UpdateBuilder") -> None:
        if other.hparams.accumulate_steps != self.hparams.accumulate_steps:
            raise ZooError(
                "the train ops of a graph share its steps, so they need the same accumulate_steps, "
                f"not {other.hparams.accumulate_steps} and {self.hparams.accumulate_steps}"
            )
        taken = set(map(name_of, other.selection.variables))
        for name in map(name_of, self.selection.variables):
            if name in taken:
                raise ZooError(
                    f"{name} is trained by two train ops: part them with train_only or variables=, "
                    "or add the losses"
                )
