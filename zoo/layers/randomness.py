"""Keys for stateless random ops. They derive from the graph's seed, `RunConfig.tf_random_seed`."""

import hashlib

import tensorflow as tf

from zoo.train_op import counters, replicas

_MICRO_STEPS_APART = 1 << 24


def fixed_key(name: str) -> tf.Tensor:
    """The same at every step, for the initial value of the variable of that name."""
    return tf.constant([_hashed(name), 0], tf.int64)


def step_key(name: str) -> tf.Tensor:
    """Another for each layer, step, micro-batch and replica; the same after a resume."""
    scope = tf.compat.v1.get_variable_scope().name
    replica = replicas.index()
    moment = counters.global_step() * _MICRO_STEPS_APART + counters.micro_step()
    return tf.stack([_hashed(f"{scope}/{name}") + replica, moment])


def _hashed(name: str) -> int:
    seed = tf.compat.v1.get_default_graph().seed or 0
    return int.from_bytes(hashlib.sha256(f"{seed}/{name}".encode()).digest()[:7], "little")
