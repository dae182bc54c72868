"""The doctor's checks: what each problem of training looks like in a run's records.

A false alarm costs more than a missed one, so every check wants lasting and strong evidence.
A value that is absent or not finite is NaN here, which fails every comparison.
"""

import dataclasses
import math
import statistics

from hooks import signals
from hooks.journal import Record
from hooks.training_graph import layer_of

_SCORES = ("accuracy", "f1", "macro_f1", "auc")  # higher is better


@dataclasses.dataclass
class TrainingHistory:
    summaries: list[Record] = dataclasses.field(default_factory=list)
    inspections: list[Record] = dataclasses.field(default_factory=list)
    evaluations: list[Record] = dataclasses.field(default_factory=list)

    def first(self, key: str) -> float:
        return _get(self.summaries[0], key) if self.summaries else math.nan

    def last(self, key: str) -> float:
        return _get(self.summaries[-1], key) if self.summaries else math.nan

    def recent(self, amount: float, of: str = "window/steps") -> list[Record]:
        """The latest summaries that together cover `amount`; none if all of them do not."""
        for count, summary in enumerate(reversed(self.summaries), 1):
            amount -= summary.get(of, 0)
            if amount <= 0:
                return self.summaries[-count:]
        return []

    def loss_fell_to(self, fraction: float) -> bool:
        start = self.first("window/median_loss")
        return self.last("loss/total_smoothed") < start - (1 - fraction) * abs(start)


@dataclasses.dataclass(frozen=True)
class Finding:
    evidence: str
    advice: str
    layer: str | None = None
    # With no layer: a statistic of the variables, whose largest value points to the layer.
    blame: str | None = None


def exploding_gradients(history: TrainingHistory) -> Finding | None:
    start = history.first("window/median_norm_before_clipping")
    spike = history.last("window/largest_norm")
    norms = [_get(s, "window/median_norm_before_clipping") for s in history.recent(10)]
    if math.isnan(start) and history.inspections:  # Only inspections see this model's gradients.
        start = _get(history.inspections[0], "gradient_norm")
        norms = [_get(inspection, "gradient_norm") for inspection in history.inspections[-2:]]
        spike = norms[-1]
    advice = "a lower learning_rate, warmup_steps, or clip=global_norm with a lower clip_threshold"
    lasting = bool(norms) and all(norm > 100 * max(start, 1) for norm in norms)
    if lasting or spike > 1e4 * max(start, 1):
        evidence = f"the gradient norm grew from {start:.3g} to {spike:.3g}"
        return Finding(evidence, advice, blame="gradient_norm")
    if start > 1e6 and spike > 1e6:
        evidence = f"the gradient norm was {start:.3g} from the first step"
        advice = "smaller inputs or initial weights, or clip=global_norm"
        return Finding(evidence, advice, blame="gradient_norm")
    return None


def vanishing_gradients(history: TrainingHistory) -> Finding | None:
    inspections = history.inspections[-3:]
    if len(inspections) < 3 or inspections[-1]["step"] < 25 or history.loss_fell_to(0.5):
        return None
    norms = [by_variable(inspection, "gradient_norm") for inspection in inspections]
    # An all-zero gradient has another cause: a dead layer, or a part that the batch did not use.
    vanishing = [
        name
        for name in norms[-1]
        if all(0 < each.get(name, 0) < 1e-5 * max(each.values()) for each in norms if each)
    ]
    if not vanishing or not all(norms):
        return None
    latest = norms[-1]
    weakest, strongest = min(vanishing, key=latest.__getitem__), max(latest, key=latest.__getitem__)
    return Finding(
        f"the gradient norm of {weakest} is {latest[weakest]:.2g}, "
        f"against {latest[strongest]:.2g} for {strongest}",
        "fewer hidden layers, a ReLU activation, or normalisation between the layers",
        layer_of(weakest),
    )


def dead_units(history: TrainingHistory) -> Finding | None:
    if not history.inspections or history.inspections[-1]["step"] < 25:
        return None
    # The first such layer, since a dead layer starves those after it.
    for name, layer in history.inspections[-1]["activations"].items():
        seen_enough = layer.get("batches", 0) >= 3 and layer["rows"] >= 48
        if seen_enough and layer["dead_units"] >= 0.9 * layer["units"]:
            return Finding(
                f"{layer['dead_units']} of its {layer['units']} units gave zero for every "
                f"example of the last {layer['batches']} batches inspected",
                "a lower learning_rate, or warmup_steps",
                name,
            )
    return None


def diverging_loss(history: TrainingHistory) -> Finding | None:
    if history.last(signals.ENVIRONMENT_STEPS) > 0:  # An agent's targets move as it learns.
        return None
    start, now = history.first("window/median_loss"), history.last("window/median_loss")

    def stayed_above(limit: float, steps: int) -> bool:
        summaries = history.recent(steps)
        return bool(summaries) and all(_get(s, "window/median_loss") > limit for s in summaries)

    advice = "a lower learning_rate, or warmup_steps"
    if stayed_above(start + 2 * abs(start) + 1, 30) or now > 1000 * (abs(start) + 1):
        evidence = f"the loss rose from {start:.3g} at the start to {now:.3g}"
        return Finding(evidence, advice, blame="update_ratio")
    if start > 0 and stayed_above(start + 0.5, 100):
        best = min(summary.get("loss/total_smoothed", start) for summary in history.summaries)
        if best < start / 2:
            evidence = f"the loss had fallen from {start:.3g} to {best:.3g}, and is now {now:.3g}"
            return Finding(evidence, advice, blame="update_ratio")
    return None


def tiny_updates(history: TrainingHistory) -> Finding | None:
    if len(history.inspections) < 3 or history.inspections[-1]["step"] < 50:
        return None
    fastest = []
    for inspection in history.inspections:
        ratios = by_variable(inspection, "update_ratio")
        if not ratios or max(ratios.values()) >= 1e-5:
            return None
        fastest.append(max(ratios.values()))
    rates = [_get(summary, "learning_rate") for summary in history.summaries[-2:]]
    known_rate = len(rates) == 2 and not math.isnan(rates[0])
    warming_up = rates[1] > rates[0] if known_rate else fastest[-1] > 1.2 * max(fastest[:-1])
    # No learning rate moves weights whose gradient is zero, as behind a dead layer.
    stuck = not any(by_variable(history.inspections[-1], "gradient_norm").values())
    if warming_up or stuck or history.loss_fell_to(0.8):
        return None
    name = max(ratios, key=ratios.__getitem__)
    return Finding(
        f"a step changes {name} by {ratios[name]:.1g} of its size and no layer by more, "
        "where about 0.001 is usual",
        "a higher learning_rate",
        layer_of(name),
    )


def constant_clipping(history: TrainingHistory) -> Finding | None:
    # Mild clipping is often meant, so it has to last longer to count.
    for steps, factor in ((50, 10), (200, 2)):
        summaries = history.recent(steps)
        if not summaries or not all(_get(s, "steps/clipped_share") > 0 for s in summaries):
            continue
        covered = sum(s["window/steps"] for s in summaries)
        fraction = sum(s["steps/clipped_share"] * s["window/steps"] for s in summaries) / covered
        before, after = (
            statistics.median(_get(s, f"window/median_norm_{when}_clipping") for s in summaries)
            for when in ("before", "after")
        )
        # Transformers are usually clipped to 1 on every step, from norms of up to 30 or so.
        is_customary = math.isclose(after, 1, rel_tol=0.01) and before < 50
        if fraction >= 0.95 and before >= factor * after and not is_customary:
            return Finding(
                f"{fraction:.0%} of the last {covered} steps were clipped, "
                f"typically from a norm of {before:.3g} to {after:.3g}",
                f"a higher clip_threshold, such as {float(f'{2 * before:.1g}'):g}",
                blame="gradient_norm",
            )
    return None


def overfitting(history: TrainingHistory) -> Finding | None:
    evaluations = [each for each in history.evaluations if math.isfinite(_get(each, "loss"))]
    if len(evaluations) < 3:
        return None
    best, latest = min(evaluations, key=lambda each: each["loss"]), evaluations[-2:]
    loss, training_loss = latest[-1]["loss"], history.last("loss/total_smoothed")
    worse = all(e["step"] > best["step"] and e["loss"] > 1.2 * best["loss"] > 0 for e in latest)
    if not (worse and training_loss < 0.6 * loss and history.loss_fell_to(0.8)):
        return None
    evidence = (
        f"validation loss rose from {best['loss']:.3g} at step {best['step']} to {loss:.3g} "
        f"while training loss fell to {training_loss:.3g}"
    )
    # A rising loss alone is a classifier growing sure of itself, which harms no answer.
    if score := next((name for name in _SCORES if name in latest[-1]), None):
        peak = max(each.get(score, 0.0) for each in evaluations)
        error = _standard_error(peak, latest[-1].get("examples") or 100)
        never_generalised = best["loss"] > 0.9 * history.first("window/median_loss")
        if all(_get(each, score) < peak - max(0.03, 3 * error) for each in latest):
            evidence += f", and {score} fell from {peak:.3g} to {latest[-1][score]:.3g}"
        elif not (never_generalised and loss > 1.5 * best["loss"] and peak < 0.75):
            return None
    return Finding(evidence, "more dropout or weight_decay, or fewer steps", blame="count")


def collapsed_generator(history: TrainingHistory) -> Finding | None:
    """The metric is how much generated examples differ from each other, if real ones have 1."""
    latest = [_get(each, "generated_diversity") for each in history.evaluations[-2:]]
    if len(latest) < 2 or not all(diversity < 0.3 for diversity in latest):
        return None
    return Finding(
        f"what it generates varies only {latest[-1]:.0%} as much as the real data does",
        "a lower learning rate for the generator, or a larger batch_size",
    )


def collapsed_entropy(history: TrainingHistory) -> Finding | None:
    """A policy that has learnt may be as sure as it likes."""
    latest = history.summaries[-3:]
    returns = [s[signals.EPISODE_RETURN] for s in history.summaries if signals.EPISODE_RETURN in s]
    if len(returns) < 4 or not all(_get(s, signals.RANDOMNESS) < 0.02 for s in latest):
        return None
    first, best, now = returns[0], max(returns), max(returns[-3:])
    if now > first + 0.1 * max(abs(first), best - first):
        return None
    return Finding(
        f"the policy has {latest[-1][signals.RANDOMNESS]:.1%} of its first randomness left, so it "
        f"no longer explores, and the return is {returns[-1]:.3g} after {first:.3g} at the start",
        "a higher entropy_weight, or a lower learning_rate",
    )


def diverging_q_values(history: TrainingHistory) -> Finding | None:
    latest = history.summaries[-2:]
    pairs = [(_get(s, signals.Q_VALUE), _get(s, signals.LARGEST_RETURN)) for s in latest]
    if len(pairs) < 2 or not all(abs(value) > 2 * limit + 5 for value, limit in pairs):
        return None
    value, limit = pairs[-1]
    return Finding(
        f"the mean Q-value is {value:.3g}, and the rewards so far add up to at most {limit:.3g}",
        "a lower learning_rate, a higher target_every or n_steps, and layer_norm=true",
    )


def starved_input(history: TrainingHistory) -> Finding | None:
    summaries = max(history.recent(2.0, of="window/seconds"), history.recent(20), key=len)
    seconds = sum(summary.get("window/seconds", 0) for summary in summaries)
    steps = sum(summary["window/steps"] for summary in summaries)
    timed = [summary for summary in summaries if "window/seconds" in summary]
    # One slow stretch may be a shuffle buffer filling, or a busy machine.
    timed = timed if len(timed) > 1 else history.summaries[-2:]
    if seconds < 2 or steps < 20 or not all(_get(s, "speed/input_wait_share") > 0.6 for s in timed):
        return None
    waited = sum(s["speed/input_wait_share"] * s["window/seconds"] for s in timed)
    fraction = waited / sum(s["window/seconds"] for s in timed)
    if fraction * seconds / steps < 0.002:  # Handing over a ready batch takes time too.
        return None
    return Finding(
        f"{fraction:.0%} of the time in the last {steps} steps went to waiting for a batch",
        "data on a local disk, less work per example, or parallel map and prefetch in the input_fn",
    )


def by_variable(inspection: Record, statistic: str) -> dict[str, float]:
    """A statistic's finite values by variable; without biases and scales, if there are others."""
    variables = inspection["variables"]
    chosen = {name: each for name, each in variables.items() if len(each["shape"]) > 1} or variables
    values = {
        name: math.prod(each["shape"]) if statistic == "count" else _get(each, statistic)
        for name, each in chosen.items()
    }
    return {name: value for name, value in values.items() if math.isfinite(value)}


def _standard_error(fraction: float, examples: float) -> float:
    """As Agresti and Coull (1998) have it, which is not zero for a perfect score."""
    shrunk = (min(max(fraction, 0), 1) * examples + 2) / (examples + 4)
    return math.sqrt(shrunk * (1 - shrunk) / (examples + 4))


def _get(record: Record, key: str) -> float:
    return record.get(key, math.nan)


# A check's name is the kind of its finding, and this is the title.
CHECKS = {
    exploding_gradients: "Exploding gradients",
    diverging_loss: "Diverging loss",
    dead_units: "Dead units",
    vanishing_gradients: "Vanishing gradients",
    tiny_updates: "Updates too small",
    constant_clipping: "Clipping on nearly every step",
    overfitting: "Overfitting",
    collapsed_generator: "Collapsed generator",
    collapsed_entropy: "Collapsed entropy",
    diverging_q_values: "Diverging Q-values",
    starved_input: "The input pipeline starves the model",
}
