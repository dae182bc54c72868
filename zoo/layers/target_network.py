"""A copy of a network's weights that lags behind them (Mnih et al., 2015)."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from zoo.train_op import counters, state


def target_network(every: int) -> Any:
    """A variable scope in which the layers built so far have the weights of an earlier step.

    That is the last multiple of `every`. The copies are the builder's state, which no export has.
    """
    weights = tf.compat.v1.trainable_variables()
    slots = state.State(0)
    copies = {state.name_of(one): slots.slot("target", one) for one in weights}
    is_due = tf.equal(counters.global_step() % every, 0)
    copied = state.when(
        is_due, lambda: map(state.assign, copies.values(), map(state.read, weights))
    )
    with tf.control_dependencies([copied]):
        values = {name: state.read(copy) for name, copy in copies.items()}

    def get(getter: Callable[..., Any], name: str, **options: Any) -> Any:
        return values[name] if name in values else getter(name, **options)

    scope = tf.compat.v1.get_variable_scope()
    return tf.compat.v1.variable_scope(scope, reuse=True, custom_getter=get)
