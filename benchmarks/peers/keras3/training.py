"""`Model.fit`, with the optimizer's own clipping and moving average."""

import math
from typing import Any

import keras
import tensorflow as tf

from benchmarks.peers.job import Batch, Job, OnSteps, Outcome
from benchmarks.peers.keras3.bert import Bert
from benchmarks.peers.keras3.classifiers import DnnClassifier, GruClassifier, MnistCnn
from benchmarks.peers.keras3.layers import Network, Tensors
from benchmarks.peers.keras3.lm import Lm
from benchmarks.peers.keras3.tagger import Tagger

NETWORKS: dict[str, type[Network]] = {
    "mnist_cnn": MnistCnn,
    "dnn_classifier": DnnClassifier,
    "gru_classifier": GruClassifier,
    "bert": Bert,
    "tagger": Tagger,
    "lm": Lm,
}
_MANY_STEPS = 16


def dataset(batches: list[Batch]) -> tf.data.Dataset:
    """Endless, with every dimension static that can be, and no Python between steps."""

    def parsed(serialized: Tensors) -> Tensors:
        return {
            name: tf.ensure_shape(tf.io.parse_tensor(serialized[name], x.dtype), shapes[name])
            for name, x in batches[0].items()
        }

    shapes, columns = {}, {}
    for name in batches[0]:
        sizes = zip(*(batch[name].shape for batch in batches), strict=True)
        shapes[name] = [size[0] if len(set(size)) == 1 else None for size in sizes]
        columns[name] = tf.stack([tf.io.serialize_tensor(batch[name]) for batch in batches])
    return tf.data.Dataset.from_tensor_slices(columns).map(parsed).repeat().prefetch(4)


def parameters(network: Network) -> int:
    total = sum(math.prod(weights.shape) for weights in network.trainable_weights)
    grus = [layer for layer in network._flatten_layers() if isinstance(layer, keras.layers.GRU)]
    return total - sum(2 * gru.units for gru in grus)


def train(job: Job, on_steps: OnSteps) -> Outcome:
    hparams = job.hparams
    keras.utils.set_random_seed(0)
    is_mixed = hparams.precision == "bfloat16"
    keras.config.set_dtype_policy("mixed_bfloat16" if is_mixed else "float32")
    network = NETWORKS[job.model](job)
    network(job.batches[0])
    optimizer = keras.optimizers.Adam(
        hparams.learning_rate,
        hparams.beta1,
        hparams.beta2,
        hparams.epsilon,
        weight_decay=hparams.weight_decay or None,
        global_clipnorm=hparams.clip_threshold,
        use_ema=bool(hparams.ema_decay),
        ema_momentum=hparams.ema_decay,
    )
    optimizer.exclude_from_weight_decay([w for w in network.trainable_weights if w.ndim == 1])
    steps = _MANY_STEPS if "many_steps" in job.choices else 1
    network.compile(optimizer, jit_compile="jit_compile" in job.choices, steps_per_execution=steps)

    class Stopwatch(keras.callbacks.Callback):
        def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
            network.stop_training = not on_steps(steps)

    history = network.fit(
        dataset(job.batches),
        steps_per_epoch=2**30,
        shuffle=False,
        verbose=0,
        callbacks=[Stopwatch()],
    )
    return Outcome(parameters(network), history.history["loss"][-1])
