"""The formulas of docs/train-op.md in float64 NumPy, on dense arrays, sharing no code with zoo."""

import collections

import numpy as np

TABLE, KERNEL, BIAS = "embedding/table", "logits/kernel", "logits/bias"


def loss_and_gradients(weights, batch):
    """For the network of toy.py."""
    ids, shares = batch["ids"], batch["weights"] / batch["weights"].sum()
    hidden = weights[TABLE][ids]
    error = hidden @ weights[KERNEL] + weights[BIAS] - batch["targets"]
    back = error * shares[:, None]
    table = np.zeros_like(weights[TABLE])
    np.add.at(table, ids, back @ weights[KERNEL].T)
    gradients = {TABLE: table, KERNEL: hidden.T @ back, BIAS: back.sum(0)}
    return (back * error).sum() / 2, gradients


def norm(arrays):
    return np.sqrt(sum(np.sum(array**2) for array in arrays))


def clip(gradients, mode, limit):
    if mode == "global_norm":
        return {k: g * min(1, limit / norm(gradients.values())) for k, g in gradients.items()}
    if mode == "norm":
        return {k: g * min(1, limit / norm([g])) for k, g in gradients.items()}
    if mode == "value":
        return {k: np.clip(g, -limit, limit) for k, g in gradients.items()}
    return gradients


class Trainer:
    """`rates(step)` and `beta1s(step)` stand for the schedules; groups name one variable each."""

    def __init__(self, weights, hparams, sparse=True, rates=None, beta1s=None):
        self.weights = {name: np.float64(value) for name, value in weights.items()}
        self.averages = {name: np.float64(value) for name, value in weights.items()}
        self.h, self.sparse, self.done = hparams, sparse, 0
        self.rates = rates or (lambda step: hparams.learning_rate)
        self.beta1s = beta1s or (lambda step: hparams.beta1)
        self.slots = {name: np.zeros((2, *value.shape)) for name, value in weights.items()}
        self.groups = {group.pattern: group for group in hparams.groups}
        self.history = collections.defaultdict(list)

    def step(self, batch):
        h = self.h
        self.loss, gradients = loss_and_gradients(self.weights, batch)
        touched = dict.fromkeys(gradients, slice(None))
        if self.sparse:
            touched[TABLE] = np.unique(batch["ids"])
        self.l2 = 0.0
        for name in (TABLE, KERNEL):
            gradients[name][touched[name]] += h.l2 * self.weights[name][touched[name]]
            self.l2 += h.l2 / 2 * np.sum(self.weights[name][touched[name]] ** 2)
        for name, group in self.groups.items():
            gradients[name] *= group.gradient_scale
        self.gradients, self.clipped = gradients, self.clip(gradients)
        self.rate = self.rates(self.done)
        if h.optimizer == "yellowfin":
            self.tune()
        for name, rows in touched.items():
            factor = self.groups[name].learning_rate_factor if name in self.groups else 1
            a, b = self.slots[name]
            self.weights[name][rows], a[rows], b[rows] = self.update(
                name, self.weights[name][rows], self.clipped[name][rows], a[rows], b[rows], factor
            )
        decay = min(h.ema_decay, (1 + self.done) / (10 + self.done))
        for name, value in self.weights.items():
            self.averages[name] = decay * self.averages[name] + (1 - decay) * value
        self.done += 1

    def clip(self, gradients):
        h = self.h
        apart = {name: g for name, g in self.groups.items() if g.clip or g.clip_threshold}
        rest = {name: g for name, g in gradients.items() if name not in apart}
        clipped = dict(clip(rest, h.clip, h.clip_threshold))
        for name, group in apart.items():
            mode, limit = group.clip or h.clip, group.clip_threshold or h.clip_threshold
            clipped |= clip({name: gradients[name]}, mode, limit)
        return clipped

    def update(self, name, w, g, a, b, factor):
        h, rate, kind = self.h, self.rate * factor, self.h.optimizer
        decay = h.weight_decay if h.weight_decay is not None else 0.01 * (kind == "adamw")
        decay *= name != BIAS
        if kind == "sgd":
            move = rate * g
        elif kind == "momentum":
            a = h.momentum * a + g
            move = rate * (g + h.momentum * a if h.nesterov else a)
        elif kind in ("adam", "adamw", "lamb"):
            beta1 = self.beta1s(self.done)
            a, b = beta1 * a + (1 - beta1) * g, h.beta2 * b + (1 - h.beta2) * g**2
            m = a / (1 - np.prod([self.beta1s(step) for step in range(self.done + 1)]))
            direction = m / (np.sqrt(b / (1 - h.beta2 ** (self.done + 1))) + h.epsilon)
            if kind == "lamb" and name != BIAS:
                direction = direction + decay * w
                return w - rate * norm([w]) / norm([direction]) * direction, a, b
            move = rate * direction
        elif kind == "adagrad":
            a = a + g**2
            move = rate * g / (np.sqrt(a) + h.epsilon)
        elif kind == "rmsprop":
            a = h.rho * a + (1 - h.rho) * g**2
            move = b = h.rmsprop_momentum * b + rate * g / np.sqrt(a + h.epsilon)
        elif kind == "adadelta":
            a = h.rho * a + (1 - h.rho) * g**2
            direction = np.sqrt(b + h.epsilon) / np.sqrt(a + h.epsilon) * g
            b = h.rho * b + (1 - h.rho) * direction**2
            move = rate * direction
        elif kind == "variance_clip":
            a = h.beta1 * a + (1 - h.beta1) * g
            b = h.beta2 * b + (1 - h.beta2) * (g - a) ** 2
            move = rate * g * np.minimum(b / ((g - a) ** 2 + h.epsilon), 1)
        elif kind == "yellowfin":
            move = a = self.momentum * a + rate * self.tuned / h.learning_rate * g
        return w - rate * decay * w - move, a, b

    def tune(self):
        def average(name, value):
            self.history[name].append(value)
            ages = np.arange(self.done, -1, -1)
            return np.average(self.history[name], axis=0, weights=self.h.beta2**ages)

        g = np.concatenate([self.clipped[name].ravel() for name in sorted(self.clipped)])
        square = average("square", g @ g)
        window = np.log(np.array(self.history["square"][-20:]) + 1e-6)
        h_min, h_max = np.exp(average("low", window.min())), np.exp(average("high", window.max()))
        variance = max(square - np.sum(average("g", g) ** 2), 1e-6)
        distance = average("distance", average("norm", np.sqrt(g @ g)) / (square + 1e-6)) + 1e-6
        x = np.polynomial.Polynomial([0, 1])
        roots = (x**2 * distance**2 + (1 - x) ** 4 * variance / h_min**2).deriv().roots()
        best = roots[np.argmin(np.abs(roots.imag))].real
        spread = np.sqrt(h_max / h_min)
        self.momentum = max(best, (spread - 1) / (spread + 1)) ** 2
        self.tuned = (1 - np.sqrt(self.momentum)) ** 2 / h_min * min(1, (self.done + 1) / 200)
