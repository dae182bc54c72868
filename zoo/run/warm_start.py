"""Starts a run from the best weights of another."""

import logging
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.features.feature import Growth
from zoo.backbones.backbone import Backbone
from zoo.backbones.bert import Bert
from zoo.base.errors import ZooError
from zoo.run.run import Run
from zoo.train_op import adapters
from zoo.train_op.averaging import saved_averages
from zoo.train_op.state import assign, is_state, name_of, read

_HEAD = "logits/"

_log = logging.getLogger(__name__)


class WarmStartHook(tf.compat.v1.train.SessionRunHook):
    """Loads each variable that the donor has under the same name and shape, averaged if it can.

    The donor's adapters are merged into their kernels.

    It replaces the variables' initializers, so it works under any strategy. A variable that has
    grown with its feature starts as usual, and gets the donor's rows before the first step.
    """

    def __init__(self, donor: Run, run: Run) -> None:
        self._donor = donor
        self._hparams = run.hparams
        self._has_same_labels = _answers(run) == _answers(donor)
        theirs = {feature.name: feature for feature in donor.schema.features}
        shared = (feature for feature in run.schema.features if feature.name in theirs)
        growths = (one for feature in shared for one in feature.growth(theirs[feature.name]))
        self._growths = sorted(growths, key=lambda growth: not growth.is_whole)

    def begin(self) -> None:
        checkpoint = self._donor.checkpoint("best")
        reader = tf.train.load_checkpoint(checkpoint.prefix)
        shapes, averages = reader.get_variable_to_shape_map(), saved_averages(reader)
        loaded, grown, left = {}, {}, []
        for variable in tf.compat.v1.global_variables():
            name, shape = name_of(variable), variable.shape.as_list()
            if is_state(name) or name == "global_step" or adapters.is_adapter(name):
                continue
            if name.startswith(_HEAD) and not self._has_same_labels:
                left.append(f"{name} (other labels)")
            elif name not in shapes:
                left.append(f"{name} (not there)")
            elif shape == shapes[name]:
                loaded[averages.get(name, name)] = variable
            elif (places := _places(shapes[name], shape, self._growths)) is not None:
                grown[averages.get(name, name)] = variable, places
            else:
                left.append(f"{name} (shape {shapes[name]} there, {shape} here)")
        taken = [*loaded.values(), *(variable for variable, _ in grown.values())]
        self._refuse_too_little(taken, left)
        tf.compat.v1.train.init_from_checkpoint(checkpoint.prefix, loaded)
        self._step = tf.convert_to_tensor(tf.compat.v1.train.get_global_step())
        self._feeds: dict[tf.Tensor, np.ndarray] = {}
        self._loads = [self._load(*grown[key], reader.get_tensor(key)) for key in grown]
        for name in loaded.keys() & adapters.adapted_kernels(reader):
            rows = adapters.merged(reader, name, averages)
            self._loads.append(self._load(loaded[name], np.arange(len(rows)), rows))
        left += [self._new_rows(*one) for one in grown.values()]
        _log.info("Warm start from %s loaded: %s", checkpoint.prefix, _briefly(map(name_of, taken)))
        _log.info("Warm start left as new: %s", ", ".join(left) or "nothing")

    def after_create_session(self, session: tf.compat.v1.Session, coord: Any) -> None:
        if self._feeds and session.run(self._step) == 0:
            session.run(self._loads, self._feeds)
        self._feeds = {}

    def _load(self, variable: tf.Variable, places: np.ndarray, rows: np.ndarray) -> tf.Operation:
        """The values are fed, so that they never enter the graph."""
        indices = tf.compat.v1.placeholder(tf.int64, [None, 1])
        values = tf.compat.v1.placeholder(variable.dtype, rows.shape)
        self._feeds |= {indices: places[:, np.newaxis], values: rows}
        copies = tf.distribute.get_strategy().experimental_local_results(variable)
        return tf.group(
            [assign(one, tf.tensor_scatter_nd_update(read(one), indices, values)) for one in copies]
        )

    def _new_rows(self, variable: tf.Variable, places: np.ndarray) -> str:
        name, size = name_of(variable), variable.shape[0]
        frozen = "" if self._hparams.trains(name) else ", which train_only keeps from learning"
        return f"{name} ({size - len(places):,} of its {size:,} rows{frozen})"

    def _refuse_too_little(self, taken: Sequence[tf.Variable], left: Sequence[str]) -> None:
        if not any(variable.shape.rank > 1 for variable in taken):
            raise ZooError(
                f"{self._donor.folder.root}: has no weights that fit this model: "
                f"{', '.join(left)}; repeat the hparams that set that run's sizes"
            )
        trainable = [name_of(variable) for variable in tf.compat.v1.trainable_variables()]
        for entry in left:
            if (name := entry.split()[0]) in trainable and not self._hparams.trains(name):
                raise ZooError(
                    f"{entry} cannot be loaded, and train_only would freeze it at random; repeat "
                    f"the hparams that set the sizes in {self._donor.folder.root}, or train it too"
                )


def _places(theirs: list[int], ours: list[int], growths: Iterable[Growth]) -> np.ndarray | None:
    """Where the donor's rows belong, if a feature's growth accounts for the change of shape."""
    if len(theirs) != len(ours) or theirs[1:] != ours[1:]:
        return None
    for growth in growths:
        others = theirs[0] - len(growth.places)
        if ours[0] == growth.size + others and (others == 0 if growth.is_whole else others >= 0):
            return np.concatenate([growth.places, growth.size + np.arange(others)])
    return None


def _answers(run: Run) -> Any:
    """What decides the meaning of the layer `logits`. A number's is relative to its scale."""
    target, columns = run.schema.target, run.schema.layout.targets
    has_numbers = any(one.kind == "regression" for one in columns)
    scale = (target.fitted, run.hparams.regression_loss) if has_numbers else None
    each = [(one.name, one.kind, sorted(one.counts)) for one in columns]
    tagging = run.schema.layout.tagging
    spaces = run.schema.layout.spaces
    return target.labels, each, scale, tagging and tagging.types, spaces and spaces.action


def _briefly(names: Iterable[str]) -> str:
    """An encoder has hundreds of variables, so each of its layers is named once."""
    inside = re.compile(rf"^(({Bert.scope}|{Backbone.scope})/\w+)/.*")
    return ", ".join(dict.fromkeys(inside.sub(r"\1", name) for name in names))
