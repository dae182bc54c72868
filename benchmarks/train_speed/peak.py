"""The machine's matrix peak: the FLOPS of a large product, by each library that can do one."""

import functools
from collections.abc import Callable, Iterator

import tensorflow as tf
import torch

from zoo.kernels import library, product

_SIDES = (1024, 2048)
_SECONDS = 0.3  # for each library and side


def _products(side: int, precision: str) -> Iterator[tuple[str, Callable[[], object]]]:
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        library.allow()
        # Variables, since the product of two constants would be computed only once.
        left, right = (
            tf.convert_to_tensor(tf.Variable(tf.random.normal([side, side], dtype=precision)))
            for _ in range(2)
        )
        results = {"zoo": product.matmul(left, right), "tensorflow": tf.matmul(left, right)}
        session.run(tf.compat.v1.global_variables_initializer())
        for name, result in results.items():
            yield name, session.make_callable(result)
    left, right, result = torch.randn(3, side, side).to(getattr(torch, precision))
    yield "pytorch", functools.partial(torch.mm, left, right, out=result)


def measure(precision: str, clock: Callable[[], float]) -> dict[str, float]:
    """From each one's fastest call."""
    best: dict[str, float] = {}
    for side in _SIDES:
        for name, multiply in _products(side, precision):
            times: list[float] = []
            while len(times) < 3 or sum(times[1:]) < _SECONDS:  # the first call also sets up
                began = clock()
                multiply()
                times.append(clock() - began)
            best[name] = max(best.get(name, 0.0), 2 * side**3 / min(times))
    return best
