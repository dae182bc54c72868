"""What follows a network: the loss and metrics, an export's signatures, and their meaning."""

import dataclasses
import math
import numbers
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import tensorflow as tf

from input_fns.clients.cells import Columns
from input_fns.clients.settings import Step, step
from input_fns.features.feature import Arrays
from input_fns.prepare import Evaluation
from input_fns.registry import Registered
from input_fns.schema import Schema
from input_fns.sources.source import Rows
from input_fns.store.shards import HASH, Tensors
from zoo.base.errors import ZooError
from zoo.display import terminal
from zoo.display.json_values import by_row, to_json
from zoo.display.markup import Markup
from zoo.heads.baselines import Comparison, Scores
from zoo.layers.dense import PretrainedLogits, dense
from zoo.layers.variables import Initializer, constant, glorot
from zoo.train_op.spec import Side as Side

DEFAULT_SIGNATURE = "serving_default"
RAW = "raw"  # the same, from cells as the user's file has them
# These two take `tf.Example`s, for `:classify` and `:regress`. Of several targets: `COLUMN/NAME`.
CLASSIFICATION, REGRESSION = "classification", "regression"
EMBED, DRAW = "embed", "draw"
MOST_MISTAKES = 24

Direction = Literal["min", "max"]
Json = dict[str, Any]
# From the names of predictions to their batches, over the validation data in order.
Predict = Callable[[Sequence[str]], Iterator[Arrays]]
# From the weight of each row to a score, so that a bootstrap can draw the rows again.
Metric = Callable[[np.ndarray], float]


@dataclasses.dataclass(frozen=True, eq=False)
class Hidden:
    """What a network gives its head. A head that needs more extends it."""

    values: tf.Tensor  # [B, units]
    _: dataclasses.KW_ONLY
    embedding: tf.Tensor | None = None  # [B, size], for the signature `embed`
    # An ensemble trains with one row for each example and member, an example at a time.
    members: int = 1
    penalty: tf.Tensor | None = None  # a scalar for training to lower, beside the loss
    # [B], of the examples. `with_head` adds them, where the data has some.
    example_weights: tf.Tensor | None = None
    classifier: PretrainedLogits | None = None  # for `logits` to start from, if the labels allow
    initializer: Initializer = glorot  # of `logits` otherwise
    frozen: tf.Tensor | None = None  # what a backbone gave, which is cached if it does not learn
    # Where a second network learns too: from the head's `Loss`, the labels and the hparams.
    sides: Callable[..., Sequence[Side]] | None = None

    def rows_of_each(self) -> tf.Tensor:
        """[B]: how many rows of `frozen` each example has."""
        return tf.ones(tf.shape(self.frozen)[:1], tf.int32)

    def weights(self) -> tf.Tensor:
        given = self.example_weights
        return tf.ones(tf.shape(self.values)[:1]) if given is None else given


@dataclasses.dataclass(frozen=True)
class Loss:
    mean: tf.Tensor  # weighted, over the batch
    weight: tf.Tensor  # the sum of the weights
    metrics: Mapping[str, Any] | None = None  # Estimator's `eval_metric_ops`
    sides: Sequence[Side] = ()  # to train in place of `mean`
    predictions: Tensors | None = None  # with which an agent acts while it trains


@dataclasses.dataclass(frozen=True)
class Signature:
    outputs: Tensors
    more_inputs: Tensors = dataclasses.field(default_factory=dict)  # beside the features' own
    takes_features: bool = True


class Head(Registered):
    """It is registered under the name of its target. `loss` and `signatures` add to the graph."""

    unit = "examples"  # what an epoch counts
    example_signatures: Sequence[str] = ()  # those that take `tf.Example`s
    # The output to rank and explain examples by: a number [B], or one for each label [B, labels].
    score_output: str | None = None
    column_outputs: Sequence[str] = ()  # if a prediction is only floats and strings from these
    pretrained_task: str | None = None  # of a checkpoint whose last layer it can start from
    is_binary = False  # whether it chooses between two classes
    file_suffix: str | None = None  # of the files that `in_own_format` is for

    def __init__(self, schema: Schema, calibration: Json | None = None, part: str = "") -> None:
        """`calibration` is what `calibrate` gave. `part` names it, if it is one head of several."""
        self.schema, self.calibration, self.part = schema, calibration or {}, part

    @staticmethod
    def of(schema: Schema, calibration: Json | None = None, part: str = "") -> "Head":
        head: Head = Head.named(schema.target.name)(schema, calibration, part)
        return head

    def parts(self) -> Sequence["Head"]:
        """One head for each target."""
        return [self]

    def output_name(self, name: str) -> str:
        """What the export calls one of this head's outputs."""
        return f"{self.part}_{name}" if self.part else name

    def own(self, results: Any) -> Any:
        """This head's share of a prediction, of an evaluation or of the labels."""
        return results[self.schema.layout.label_column] if self.part else results

    def own_hparams(self, hparams: Any) -> Any:
        """One head of several has only the weights of its own classes."""
        if not (self.part and isinstance(given := hparams.class_weights, dict)):
            return hparams
        own = {label: weight for label, weight in given.items() if label in self.schema.target.ids}
        return dataclasses.replace(hparams, class_weights=own)

    def outputs_in(self, classifier: PretrainedLogits | None) -> list[int] | None:
        """Which output of a checkpoint's head each of its own logits is, if they all are one."""
        if classifier is None or classifier.task != self.pretrained_task or self.part:
            return None
        return self._outputs_in(classifier)

    def _outputs_in(self, classifier: PretrainedLogits) -> list[int] | None:
        return classifier.outputs_for(self.schema.target.labels)

    def logits(
        self, hidden: Hidden, size: int, from_zero: bool = False, prior: np.ndarray | None = None
    ) -> tf.Tensor:
        """float32 [B, size], from the layer `logits`. `prior` is added to what that gives.

        Several heads all start from zero, so that no one's random weights lead the network.
        """
        name = f"logits/{self.part}" if self.part else "logits"
        first: dict[str, Any] = {
            "initializer": constant(0.0) if from_zero or self.part else hidden.initializer
        }
        kept = hidden.classifier
        if kept and kept.weights and (outputs := self.outputs_in(kept)):
            first = kept.initializers(outputs, 0.0 if prior is None else prior)
        logits = tf.cast(dense(hidden.values, size, name, **first), tf.float32)
        return logits if prior is None else logits + prior

    def loss(self, hidden: Any, labels: Any, hparams: Any, training: bool) -> Loss:
        """With metrics, unless `training`."""
        raise NotImplementedError

    def signatures(self, hidden: Any, hparams: Any) -> dict[str, Signature]:
        """The outputs of the default signature are also Estimator's predictions."""
        raise NotImplementedError

    def illustrations(self, hidden: Any, hparams: Any) -> Tensors:
        """Further predictions for `mistakes`, which no signature has."""
        return {}

    def directions(self) -> dict[str, Direction]:
        """Which way each metric improves."""
        return {"loss": "min"}

    def default_metric(self, hparams: Any) -> str:
        """The one that chooses the best checkpoint."""
        return next(iter(self.directions()))

    def notes(self, hparams: Any) -> list[str]:
        """What to tell the user before a new run starts. It refuses hparams that cannot work."""
        return []

    def metrics_per_class(self) -> list[str]:
        """What else `--best_metric` may name, as in `f1:spam`."""
        return []

    def calibrate(self, results: Mapping[str, Any], hparams: Any) -> Json:
        """What its answers need from the evaluation of a checkpoint on the held-out part."""
        return {}

    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> Json:
        """What `Estimator.evaluate` returned, as JSON: here, its single, finite numbers."""
        counts = {"step": int(results["global_step"]), "examples": data.shards.examples}
        return {**counts, "loss": None} | {
            name: float(value)
            for name, value in results.items()
            if isinstance(value, numbers.Real) and math.isfinite(value)
            if name not in ("global_step", "step", "examples")
        }

    def figures(self, metrics: Json) -> Json:
        """The single numbers in what `summarise` gave."""
        return {name: value for name, value in metrics.items() if not isinstance(value, dict)}

    def predictions(self, outputs: Arrays, rows: Rows) -> list[Json]:
        """One for each row, from what the export's default signature returned."""
        for name, values in outputs.items():
            if values.shape[:1] != (len(rows),):
                raise ZooError(
                    f"the prediction {name!r} has the shape {list(values.shape)} for {len(rows)} "
                    "examples; make the batch its first dimension"
                )
        return list(self.formatter()(outputs, rows.inputs))

    def prediction_columns(self, outputs: Arrays) -> Json:
        """From `column_outputs`: all the `predictions` as one, with an array [B] for each value."""
        return {name: outputs[name] for name in self.column_outputs}

    def formatter(self) -> Step:
        """From those outputs and `Rows.inputs` to predictions. An export's client gets a copy."""
        return step(outputs_by_row, names=())

    def in_own_format(self, predictions: Sequence[Json], rows: Rows) -> list[str]:
        """Each prediction's part of such a file."""
        raise NotImplementedError

    def metrics_of(self, predictions: Sequence[Json], labels: Sequence[Any]) -> dict[str, Metric]:
        """Those that predictions and the rows' own labels are enough for. The main one is first."""
        return {}

    def mistakes(self, data: Evaluation, predict: Predict) -> Any:
        """JSON of validation examples for `report_sections`, or None if it shows none."""
        return None

    def baselines(self, data: Comparison, hparams: Any) -> Scores:
        """Some of its metrics, for answers that need no network."""
        return {}

    def curves(self, batches: Iterable[tuple[np.ndarray, ...]], hparams: Any) -> Json | None:
        """For the report, from batches of the validation data's scores, labels and weights."""
        return None

    def true_labels(self, data: Evaluation) -> np.ndarray:
        """Of every example, as its target encodes them."""
        return np.concatenate([self.schema.target.encode(one) for one in data.shards.batches()])

    def shown(self, data: Evaluation, indices: Iterable[Any]) -> list[Json]:
        """The inputs of these examples, for a person."""
        indices, shown, start = list(indices), {}, 0
        for batch in data.shards.batches():
            end = start + len(batch[HASH])
            for index in (index for index in indices if start <= index < end):
                stored = {name: values[index - start].numpy() for name, values in batch.items()}
                shown[index] = self.schema.show(stored)
            start = end
        return [shown[index] for index in indices]

    def tables(self, metrics: Json) -> str:
        """What `summarise` gave, for a terminal."""
        return terminal.figures_table(metrics)

    def title(self, section: str) -> str:
        return f"{section} for {self.schema.layout.label_column}" if self.part else section

    def report_sections(self, best: Json, mistakes: Any) -> list[Markup | None]:
        """Here the schema has no features."""
        return []


def outputs_by_row(outputs: Arrays, columns: Columns, *, names: Sequence[str]) -> list[Json]:
    return by_row({name: to_json(name, outputs[name]) for name in names or outputs})


def main_metrics(names: Iterable[str]) -> list[str]:
    """Each target's first, among the names that `metrics_of` gave."""
    firsts: dict[str, str] = {}
    for name in names:
        firsts.setdefault(name.partition(":")[2], name)
    return list(firsts.values())


def ratio_of(above: Any, below: Any = 1.0) -> Metric:
    """Of two sums over the rows. By default it is the mean of `above`."""
    above = np.asarray(above, float)
    below = np.broadcast_to(np.asarray(below, float), above.shape)
    return lambda weights: float(np.sum(weights * above) / np.sum(weights * below))


def f1_of(pairs: Iterable[tuple[Iterable[Any], Iterable[Any]]]) -> Metric:
    """Over all the items of each example's predicted and true sets."""
    sets = [(set(said), set(true)) for said, true in pairs]
    return ratio_of([2 * len(a & b) for a, b in sets], [len(a) + len(b) or 1e-30 for a, b in sets])


def macro_f1_of(pairs: Iterable[tuple[Iterable[Any], Iterable[Any]]]) -> Metric:
    """The mean F1 of the items that are predicted or true in some example that has weight."""
    ids: dict[Any, int] = {}
    entries = [
        (row, ids.setdefault(item, len(ids)), item in said, item in true)
        for row, (said, true) in enumerate((set(said), set(true)) for said, true in pairs)
        for item in said | true
    ]
    rows, items, is_said, is_true = np.array(entries, int).reshape(-1, 4).T

    def metric(weights: np.ndarray) -> float:
        hits, both = (
            np.bincount(items, weights[rows] * n) for n in (is_said * is_true, is_said + is_true)
        )
        return float(
            np.sum(2 * hits[both > 0] / both[both > 0]) / max(1, int(np.count_nonzero(both)))
        )

    return metric


def weighted_mean(losses: tf.Tensor, weights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The mean, and the sum of the weights."""
    weight = tf.reduce_sum(weights)
    return tf.math.divide_no_nan(tf.reduce_sum(losses * weights), weight), weight


def gradient_only(term: tf.Tensor) -> tf.Tensor:
    """Zeros with the gradient of `term`, so that training and validation losses still compare."""
    return term - tf.stop_gradient(term)


def joined(batches: Iterable[Arrays]) -> dict[str, np.ndarray]:
    batches = list(batches)
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def running_total(name: str, shape: Sequence[int], grows: bool = False) -> tf.Variable:
    """float64 zeros, to which each batch of an evaluation adds its counts."""
    return tf.compat.v1.Variable(
        lambda: tf.zeros(shape, tf.float64),
        trainable=False,
        collections=[tf.compat.v1.GraphKeys.LOCAL_VARIABLES],
        name=name,
        shape=[None, *shape[1:]] if grows else None,
    )
