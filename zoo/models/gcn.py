"""A graph convolutional network (Kipf and Welling, 2017), which labels the nodes of a graph.

With `agreement`, a second network learns whether two nodes have one label, and the classifier is
pulled towards agreeing across the edges that it trusts (Stretcu et al., 2019).
"""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from input_fns.features.bag import Bags
from input_fns.features.category import Categories
from input_fns.features.feature import TableFeature
from input_fns.features.graph import ROWS, Graph
from input_fns.features.number import Numbers
from input_fns.features.tfidf import Tfidf
from input_fns.schema import DataSpec, Schema
from input_fns.sources.source import Layout
from input_fns.store.shards import Tensors
from input_fns.targets.classes import Classes
from zoo.base.errors import ZooError
from zoo.bridge.estimator import ModeKeys
from zoo.heads.head import Hidden, Loss, Side, gradient_only
from zoo.heads.model_fn import with_head
from zoo.hparams import HParams
from zoo.hparams.space import Range, Space, around, multiples
from zoo.hparams.validation import NotNegative, Quantity, Size
from zoo.layers import agreement
from zoo.layers.activation import relu
from zoo.layers.dense import dense
from zoo.layers.dropout import dropout
from zoo.layers.graph_convolution import embed_nodes, normalised_adjacency
from zoo.models import Model


@dataclasses.dataclass(frozen=True, kw_only=True)
class GcnHParams(HParams):
    hidden: tuple[Size, ...] = (64,)  # each is one more hop, and the head's layer is the last
    number_bins: Size | None = 8
    vocab_size: Size = 50_000  # categories, and as many terms
    min_count: Size = 2
    max_length: Size = 512  # of a text or a bag of tokens

    agreement: bool = False
    agreement_weight: NotNegative = 2.0  # of disagreeing with a neighbour, in the classifier's loss
    agreement_size: Size = 64
    agreement_learning_rate: Quantity = 0.01
    agreement_l2: NotNegative = 1e-4
    agreement_clip_threshold: Quantity = 5.0
    classifier_turn: Size = 40  # steps, after which the agreement model has its own
    agreement_turn: Size = 10

    learning_rate: float = 0.01
    sparse_updates: bool = False
    dropout: float = 0.7
    l2: float = 5e-4
    ema_decay: float = 0.95
    default_epochs: float = 1.0
    min_steps: int = 300

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.hidden:
            raise ZooError("hidden needs at least one layer")

    def of_agreement(self) -> "GcnHParams":
        own = ("learning_rate", "l2", "clip_threshold")
        return dataclasses.replace(self, **{n: getattr(self, f"agreement_{n}") for n in own})


def defaults_for(layout: Layout, hparams: GcnHParams) -> Mapping[str, Any]:
    """Every step computes the whole graph, so it may as well learn from every label."""
    return {
        "batch_size": min(layout.rows, 100_000),
        "min_steps": 750 if hparams.agreement else 300,
        "l2": float(f"{0.32 / max(layout.rows, 640):.2g}"),  # a prior, which many labels outweigh
    }


def convolved(
    features: Tensors, schema: Schema, adjacency: Any, hparams: GcnHParams, training: bool
) -> tf.Tensor:
    """[N, units]. A layer is ReLU(Â H W), and the last Â comes before the head's W."""
    with tf.compat.v1.variable_scope("classifier", reuse=tf.compat.v1.AUTO_REUSE):
        x = embed_nodes(features, schema, hparams.hidden[0], hparams.dropout, training)
        for number, units in enumerate((*hparams.hidden[1:], None), start=1):
            x = relu(tf.sparse.sparse_dense_matmul(adjacency, x), f"classifier/layer{number}")
            x = dropout(x, hparams.dropout, training, f"layer{number}")
            x = x if units is None else dense(x, units, f"layer{number + 1}", bias=False)
        return tf.sparse.sparse_dense_matmul(adjacency, x)


def network(features: Tensors, schema: Schema, hparams: GcnHParams, mode: str) -> Hidden:
    training, edges = mode == ModeKeys.TRAIN, features["edges"]
    adjacency = normalised_adjacency(edges, tf.size(features["keys"], tf.int64))
    x = convolved(features, schema, adjacency, hparams, training)
    hidden = Hidden(tf.gather(x, features[ROWS]) if ROWS in features else x)
    if hparams.agreement and not isinstance(schema.target, Classes):
        raise ZooError("agreement is about one class for each node; leave it out")
    if not (hparams.agreement and training):
        return hidden
    calm = convolved(features, schema, adjacency, hparams, training=False)
    sides = functools.partial(in_turns, features, schema, x, calm)
    return dataclasses.replace(hidden, sides=sides)


def in_turns(
    features: Tensors,
    schema: Schema,
    x: tf.Tensor,
    calm: tf.Tensor,  # the same without dropout
    loss: Loss,
    labels: tf.Tensor,
    hparams: GcnHParams,
) -> Sequence[Side]:
    with tf.compat.v1.variable_scope("", reuse=True):  # the head's layer, on every node
        logits, settled = (dense(one, len(schema.target.labels), "logits") for one in (x, calm))
    beliefs = agreement.beliefs(settled, features[ROWS], labels)
    with tf.compat.v1.variable_scope("agreement"):
        nodes = embed_nodes(features, schema, hparams.agreement_size, hparams.dropout, True)
        judge = agreement.Judge(relu(nodes, "agreement/nodes"))
        of_pairs = judge.loss(beliefs, features["edges"])
        of_edges = judge.disagreement(logits, beliefs, features["edges"])
    turn = agreement.Turn.now(hparams.classifier_turn, hparams.agreement_turn)
    pulled = loss.mean + gradient_only(hparams.agreement_weight * turn.trust * of_edges)
    return [
        Side(("classifier", "logits"), pulled, loss.weight * turn.is_classifiers, hparams),
        Side(("agreement",), of_pairs, 1 - turn.is_classifiers, hparams.of_agreement()),
    ]


def search_space(layout: Layout, hparams: GcnHParams) -> Space:
    return {
        "learning_rate": around(hparams.learning_rate, 3),
        "l2": around(hparams.l2, 30),
        "dropout": Range(0.0, 0.8),
        "hidden": multiples(hparams.hidden, 0.5, 1, 2),
    }


DATA = DataSpec((Numbers, Categories, Tfidf, Bags, Graph, TableFeature))
model_fn = with_head(network, DATA)

MODEL = Model(
    summary="a table of a graph's nodes, with its --edges",
    model_fn=model_fn,
    hparams=GcnHParams,
    hparams_sets={"tiny": {"hidden": [16], "dropout": 0.1}},
    defaults_for=defaults_for,
    search_space=search_space,
    data=DATA,
    default_for=("graph",),
    offline_data="sample:friends",
    is_specialist=True,
    not_portable="it finds its edges by matching strings, and multiplies by a sparse matrix",
)
