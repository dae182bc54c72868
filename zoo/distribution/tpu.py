"""Training through TPUEstimator. The TPU takes the steps, and the host does everything else."""

import contextlib
import dataclasses
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf

from hooks import signals
from hooks.json_lines import JsonLines
from hooks.schedule import for_summaries
from input_fns.errors import cause_of
from zoo.base.errors import ZooError
from zoo.bridge import tpu
from zoo.distribution.placement import check_for_tpu
from zoo.run import optimisation
from zoo.run.loop import Listener, Loop
from zoo.run.preparation import Prepared
from zoo.run.run import Run
from zoo.run.stopping import StopRequest
from zoo.train_op import counters, replicas
from zoo.train_op.non_finite import NonFiniteError
from zoo.train_op.state import PREFIX, name_of

_SHARD = "shard"  # a feature, because TPUEstimator does not tell a model_fn which shard it is
_MOST_STEPS_IN_A_RUN = 100

_log = logging.getLogger(__name__)


class TpuTrainer(optimisation.Trainer):
    """`name` is a TPU's, or "local" on a TPU VM, or "cpu" for TPUEstimator's CPU mode."""

    def __init__(self, name: str, summary_every: int | None) -> None:
        self._name, self._summary_every = name, summary_every

    def name_devices(self) -> None:
        _log.info("Using the TPU %s.", self._name)

    def make_loop(self, prepared: Prepared, on_evaluation: Listener, stop: StopRequest) -> Loop:
        return _TpuLoop(prepared, on_evaluation, stop)

    def take_steps(
        self, prepared: Prepared, loop: Loop, run_hooks: Sequence[optimisation.Hook]
    ) -> None:
        """The monitors in `run_hooks` are left out: nothing can be fetched from a TPU's loop."""
        run, steps = prepared.run, prepared.plan.train_steps
        check_for_tpu(run.config["model"], run.hparams)  # now with the checkpoint's defaults
        _log.warning("--strategy=tpu is experimental: it has never run on a TPU")
        # TPUEstimator would write checkpoints of its own when the TPU is shut down.
        os.environ["TF_TPU_GRACEFUL_SHUTDOWN_MODE"] = ""
        every = for_summaries(self._summary_every, steps).every
        hooks = [*optimisation.starting_hooks(run, loop.step), loop]
        with version_1_control_flow(), self._explained(run):
            self._estimator(run, every).train(input_fn(prepared, loop.step), hooks, max_steps=steps)

    def _estimator(self, run: Run, summary_every: int) -> tpu.TPUEstimator:
        master, session = "", tf.compat.v1.ConfigProto(allow_soft_placement=True)
        if self._name not in ("local", "cpu"):
            resolver = tf.distribute.cluster_resolver.TPUClusterResolver(self._name)
            master, session.isolate_session_state = resolver.master(), True
            session.cluster_def.CopyFrom(resolver.cluster_spec().as_cluster_def())
        layout = tpu.TPUConfig(per_host_input_for_training=tpu.InputPipelineConfig.PER_HOST_V2)
        config = run.estimator_config(
            run.folder.root,
            kind=tpu.TPURunConfig,
            tpu_config=layout,
            master=master,
            session_config=session,
        )
        return tpu.TPUEstimator(
            model_fn(run, summary_every),
            config=config,
            use_tpu=self._name != "cpu",
            train_batch_size=run.hparams.batch_size,
        )

    @contextlib.contextmanager
    def _explained(self, run: Run) -> Iterator[None]:
        try:
            yield
        except (ImportError, RuntimeError, ValueError) as error:
            if "must be divisible by number of replicas" in str(error):
                raise ZooError(
                    f"batch_size={run.hparams.batch_size} does not divide among the TPU's cores "
                    f"({error}); choose a multiple of their number"
                ) from error
            if any(words in str(error) for words in ("TPU cores", "Cloud TPU", "TPU metadata")):
                cause = cause_of(error).partition(". ")[0]
                raise ZooError(
                    f"cannot reach the TPU {self._name!r} ({cause}); name one with --tpu, or try "
                    "the wiring with --tpu=cpu"
                ) from error
            raise


@contextlib.contextmanager
def version_1_control_flow() -> Iterator[None]:
    """Otherwise the TPU's loop is a function, in which a model_fn cannot build a train op."""
    was_on = tf.compat.v1.control_flow_v2_enabled()
    tf.compat.v1.disable_control_flow_v2()
    try:
        yield
    finally:
        if was_on:
            tf.compat.v1.enable_control_flow_v2()


def input_fn(prepared: Prepared, step: int) -> Callable[..., tf.data.Dataset]:
    """It runs on each host, text preprocessing included, and that host's shards take turns."""
    # Beside a frozen backbone's cached vectors, the features have no static shapes.
    batches = dataclasses.replace(prepared.cached, with_vectors=None).input_fn(prepared.run, step)

    def on_host(params: Mapping[str, Any]) -> tf.data.Dataset:
        host, hosts, local = 0, 1, 1
        if "context" in params:
            _, host, hosts, local = params["context"].current_input_fn_deployment()
        rows = params["batch_size"]  # of one shard

        def fixed(values: tf.Tensor) -> tf.Tensor:
            return tf.ensure_shape(values, [rows, *values.shape[1:]])

        @tf.autograph.experimental.do_not_convert
        def static(place: tf.Tensor, batch: Any) -> Any:
            features, labels = tf.nest.map_structure(fixed, batch)
            for feature in prepared.run.schema.features:
                features = feature.with_static_shapes(features, rows)
            shard = tf.cast(host * local + place % local, tf.int32)
            return {**features, _SHARD: tf.fill([rows], shard)}, labels

        sliced = batches(tf.distribute.InputContext(hosts, host, hosts * local))
        return sliced.enumerate().map(static)

    return on_host


def model_fn(run: Run, summary_every: int) -> Callable[..., tpu.TPUEstimatorSpec]:
    """The model's own model_fn, as one shard runs it."""

    def on_shard(features: Any, labels: Any, mode: str, params: Mapping[str, Any]) -> Any:
        features = dict(features)
        shards = run.hparams.batch_size // params["batch_size"]
        replicas.enter_shard(shards, features.pop(_SHARD)[0])
        counters.global_step()  # read here, at the top of the loop's body
        spec = run.model.model_fn(features, labels, mode, run.params())
        (update,) = signals.updates()
        figures = {
            "step": tf.cast(update.step, tf.int32),
            **{f"loss/{name}": value for name, value in signals.losses()},
            "learning_rate": update.learning_rate,
            "gradient_norm/before_clipping": update.norm_before_clipping,
            "gradient_norm/after_clipping": update.norm_after_clipping,
        }
        sent = {tag: tf.reshape(value, [1]) for tag, value in figures.items()}
        return tpu.TPUEstimatorSpec(
            mode, loss=spec.loss, train_op=spec.train_op, host_call=(write_summaries, sent)
        )

    def write_summaries(**figures: tf.Tensor) -> tf.Operation:
        """Runs on the host. Each figure has a row from every shard, and the rows are equal."""
        step = tf.cast(figures.pop("step")[0], tf.int64)
        writer = tf.summary.create_file_writer(run.folder.root)
        is_due = tf.equal(step % summary_every, 0) | tf.equal(step, 1)
        with writer.as_default(step), tf.summary.record_if(is_due):
            return tf.group([tf.summary.scalar(tag, rows[0]) for tag, rows in figures.items()])

    return on_shard


class _TpuLoop(Loop):
    """One `Session.run` takes many steps, and ends wherever a checkpoint is due."""

    def begin(self) -> None:
        super().begin()
        self._iterations = tpu.iterations_variable()
        variables = {name_of(variable): variable for variable in tf.compat.v1.global_variables()}
        self._state = self._global_step, variables[f"{PREFIX}skipped_in_a_row"]
        self._journal = JsonLines(self._run.folder.root)
        self._journal.on_start(self.step)

    def _watched(self) -> Any:
        return tf.compat.v1.get_collection(tf.compat.v1.GraphKeys.LOSSES)[-1]

    def before_run(self, run_context: Any) -> tf.compat.v1.train.SessionRunArgs:
        periods = filter(None, (self._plan.eval_every, self._plan.save_every, _MOST_STEPS_IN_A_RUN))
        self._end = min(self._plan.train_steps, *((self.step // n + 1) * n for n in periods))
        if self._iterations is not None:
            self._iterations.load(self._end - self.step, run_context.session)
        return super().before_run(run_context)

    def after_run(self, run_context: Any, run_values: Any) -> None:
        step, skipped_in_a_row = map(int, run_context.session.run(self._state))
        if skipped_in_a_row >= self._run.hparams.max_skipped_steps:
            raise NonFiniteError(
                f"training stopped because {skipped_in_a_row} steps in a row were not finite. "
                "Those updates were not applied; lower learning_rate"
            )
        if step >= self._end:
            loss = float(run_values.results)
            _log.info("step %s/%s  loss %.4g", f"{step:,}", f"{self._plan.train_steps:,}", loss)
            self._journal.on_record(step, {"loss/total": loss}, None)
            self._journal.on_end(step)
        self.after_step(run_context.session, step, skipped_in_a_row > 0)
        if self.has_stopped:
            run_context.request_stop()
