"""The Estimator and the session that train a run, through zoo.kernels where those can be used."""

from typing import Any

import tensorflow as tf

from zoo.bridge.estimator import Estimator, EstimatorSpec, RunConfig
from zoo.bridge.session import ReleasingScaffold
from zoo.kernels import library
from zoo.run import cpu_settings
from zoo.run.run import Run


def training_estimator(run: Run, **placement: Any) -> Estimator:
    """It may only train, since the kernels' ops are not for an export.

    `placement` is for the `RunConfig`. Without it, the Estimator uses one local device.
    """
    config = run.estimator_config(run.folder.root, **placement)
    stock = Estimator(run.model.model_fn, config=config, params=run.params())

    def model_fn(features: Any, labels: Any, mode: str, config: RunConfig) -> EstimatorSpec:
        library.allow(run.hparams.precision)
        spec = stock.model_fn(features, labels, mode, config)
        if not (config.cluster_spec or config.train_distribute or run.model.is_users_own):
            spec = spec._replace(scaffold=ReleasingScaffold())
        return spec._replace(training_hooks=(*spec.training_hooks, _MallocHook()))

    return Estimator(model_fn, config=config)


def session_beside_kernels(run: Run) -> tf.compat.v1.ConfigProto:
    # The first session sizes the pool that all later ones run their ops in, evaluations too.
    tf.compat.v1.Session(graph=tf.Graph()).close()
    spaces = run.unchecked_schema.layout.spaces
    sees_images = spaces and spaces.observation.is_image  # and so has stock convolutions
    threads = {} if sees_images else cpu_settings.threads_beside_kernels(run.config["model"])
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True, **threads)
    rewrites = config.graph_options.rewrite_options
    rewrites.meta_optimizer_iterations = 1  # as in Estimator's own
    rewrites.disable_tfg_optimizer = True  # it only adds to the time of each first run
    return config


class _MallocHook(tf.compat.v1.train.SessionRunHook):
    """Hands back what starting has freed, and has malloc keep what the steps free."""

    _has_stepped = False

    def begin(self) -> None:
        cpu_settings.keep_freed_memory()

    def after_run(self, run_context: Any, run_values: Any) -> None:
        if not self._has_stepped:
            cpu_settings.release_freed_memory()
        self._has_stepped = True
