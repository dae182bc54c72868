"""What follows a network: the loss and metrics, an export's signatures, and their meaning."""

import dataclasses
import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Literal

import tensorflow as tf

from input_fns.features.feature import Arrays
from input_fns.prepare import Evaluation
from input_fns.registry import Registered
from input_fns.schema import Schema
from input_fns.sources.source import Rows
from input_fns.store.shards import Tensors
from zoo.base.errors import ZooError
from zoo.display import terminal
from zoo.display.json_values import by_row, to_json
from zoo.display.markup import Markup

DEFAULT_SIGNATURE = "serving_default"
CLASSIFICATION = "classification"  # the signature that takes `tf.Example`s, for `:classify`
EMBED = "embed"

Direction = Literal["min", "max"]
Json = dict[str, Any]
# From the names of predictions to their batches, over the validation data in order.
Predict = Callable[[Sequence[str]], Iterator[Arrays]]


@dataclasses.dataclass(frozen=True, eq=False)
class Hidden:
    """What a network gives its head. A head that needs more extends it."""

    values: tf.Tensor  # [B, units]
    _: dataclasses.KW_ONLY
    embedding: tf.Tensor | None = None  # [B, size], for the signature `embed`


@dataclasses.dataclass(frozen=True)
class Loss:
    mean: tf.Tensor  # weighted, over the batch
    weight: tf.Tensor  # the sum of the weights
    metrics: Mapping[str, Any] | None = None  # Estimator's `eval_metric_ops`


@dataclasses.dataclass(frozen=True)
class Signature:
    outputs: Tensors
    more_inputs: Tensors = dataclasses.field(default_factory=dict)  # beside the features' own


class Head(Registered):
    """It is registered under the name of its target. `loss` and `signatures` add to the graph."""

    unit = "examples"  # what an epoch counts
    has_classification_signature = False

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    @staticmethod
    def of(schema: Schema) -> "Head":
        head: Head = Head.named(schema.target.name)(schema)
        return head

    def loss(self, hidden: Any, labels: Any, hparams: Any, training: bool) -> Loss:
        """With metrics, unless `training`."""
        raise NotImplementedError

    def signatures(self, hidden: Any, hparams: Any) -> dict[str, Signature]:
        """The outputs of the default signature are also Estimator's predictions."""
        raise NotImplementedError

    def directions(self) -> dict[str, Direction]:
        """Which way each metric improves. The first chooses the best checkpoint by default."""
        return {"loss": "min"}

    def metrics_per_class(self) -> list[str]:
        """What else `--best_metric` may name, as in `f1:spam`."""
        return []

    def summarise(self, results: Mapping[str, Any], data: Evaluation) -> Json:
        """What `Estimator.evaluate` returned, as JSON: here, its single, finite numbers."""
        step, examples = int(results["global_step"]), data.shards.examples
        return {"step": step, "examples": examples, "loss": None} | {
            name: float(value)
            for name, value in results.items()
            if isinstance(value, numbers.Real) and math.isfinite(value)
            if name not in ("global_step", "step", "examples")
        }

    def predictions(self, outputs: Arrays, rows: Rows) -> list[Json]:
        """One for each row, from what the export's default signature returned."""
        for name, values in outputs.items():
            if values.shape[:1] != (len(rows),):
                raise ZooError(
                    f"the prediction {name!r} has the shape {list(values.shape)} for {len(rows)} "
                    "examples; make the batch its first dimension"
                )
        return by_row({name: to_json(name, values) for name, values in outputs.items()})

    def mistakes(self, data: Evaluation, predict: Predict) -> list[Json] | None:
        """Validation examples for the report, or None if it has no such section."""
        return None

    @staticmethod
    def tables(metrics: Json) -> str:
        """What `summarise` gave, for a terminal."""
        return terminal.figures_table(metrics)

    @staticmethod
    def report_sections(best: Json, mistakes: list[Json] | None) -> list[Markup | None]:
        return []


def running_total(name: str, shape: Sequence[int]) -> tf.Variable:
    """float64 zeros, to which each batch of an evaluation adds its counts."""
    return tf.compat.v1.Variable(
        lambda: tf.zeros(shape, tf.float64),
        trainable=False,
        collections=[tf.compat.v1.GraphKeys.LOCAL_VARIABLES],
        name=name,
    )
