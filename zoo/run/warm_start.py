"""Starts a run from the best weights of another."""

import dataclasses
import logging
import os
import re
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from input_fns import typed_json
from input_fns.features.feature import Feature
from input_fns.features.wordpiece import PieceFeature
from input_fns.schema import Schema
from input_fns.tokenizers.wordpiece.fitting import WEIGHTS, FittedPieces
from zoo.backbones import bert
from zoo.base.errors import ZooError
from zoo.hparams import HParams
from zoo.run.run import Run
from zoo.train_op.averaging import saved_averages
from zoo.train_op.state import is_state, name_of

_HEAD = "logits/"
_OF_PIECES = ("pretrained", "vocab_size", "min_count", "lowercase")

_log = logging.getLogger(__name__)


def inherit_schema(draft: Schema, donor: Run, spec: str, defaults: HParams) -> Schema:
    """The weights mean something only with the vocabularies and scaling that they learnt with."""
    theirs = {feature.name: _as_learnt(feature, donor) for feature in donor.schema.features}

    def refuse_other_settings(ours: Feature, other: Feature, names: Iterable[str]) -> None:
        unset = typed_json.load(type(ours.settings), typed_json.dump(defaults))
        for name in names:
            value = getattr(other.settings, name)
            if getattr(ours.settings, name) not in (value, getattr(unset, name)):
                raise ZooError(
                    f"a warm start reads its input as {donor.folder.root} did, with "
                    f"{name}={value}; leave that hparam out"
                )

    pieces, encoder = draft.find(PieceFeature), donor.schema.find(PieceFeature)
    # Any model with such an encoder can take it over, unless it has columns of its own as well.
    if pieces and encoder and not pieces.kind == encoder.kind == "tokens":
        refuse_other_settings(pieces, encoder, _OF_PIECES)
        fitted = theirs[encoder.name].fitted
        inherited = FittedPieces(
            fitted.wordpiece, fitted.architecture, None, fitted.embeds_sentences
        )
        return dataclasses.replace(
            draft, features=[dataclasses.replace(pieces, inherited=inherited)]
        )

    if (here := _described(draft)) != (there := _described(donor.schema)):
        raise ZooError(
            f"{donor.folder.root}: learnt from {there}, and {spec} has {here}; a warm start needs "
            "the same inputs"
        )
    columns, wanted = draft.layout.inputs, donor.schema.layout.inputs
    if draft.features[0].goes_by_name:
        by_name = {column.name: column for column in columns}
        columns = tuple(by_name[column.name] for column in wanted)
    pairs = zip(columns, wanted, strict=True)
    inputs = tuple(dataclasses.replace(ours, shape=other.shape) for ours, other in pairs)
    layout = dataclasses.replace(draft.layout, inputs=inputs)
    for feature in draft.features:
        refuse_other_settings(feature, theirs[feature.name], vars(feature.settings))
    features = [dataclasses.replace(feature, layout=layout) for feature in theirs.values()]
    return Schema(layout, features, draft.target)


def _as_learnt(feature: Feature, donor: Run) -> Feature:
    """An encoder keeps the donor's sizes, and the donor's weights replace the pretrained ones."""
    if not isinstance(feature, PieceFeature):
        return feature
    hparams: Any = donor.hparams
    sizes = dataclasses.asdict(hparams.bert_sizes(feature))
    fitted = dataclasses.replace(feature.fitted, architecture=sizes, weights=None)
    return dataclasses.replace(feature, fitted=fitted)


def _described(schema: Schema) -> str:
    return ", ".join(sorted(words for feature in schema.features for words in feature.describe()))


def copy_vocabularies(donor: Run, directory: str) -> None:
    source = donor.schema.directory
    tf.io.gfile.makedirs(directory)
    for name in tf.io.gfile.listdir(source):
        if not name.startswith(WEIGHTS):
            tf.io.gfile.copy(os.path.join(source, name), os.path.join(directory, name), True)


class WarmStartHook(tf.compat.v1.train.SessionRunHook):
    """Loads each variable that the donor has under the same name and shape, averaged if it can.

    It replaces the variables' initializers, so it works under any strategy.
    """

    def __init__(self, donor: Run, run: Run) -> None:
        self._donor = donor
        self._hparams = run.hparams
        self._has_same_labels = _answers(run) == _answers(donor)

    def begin(self) -> None:
        checkpoint = self._donor.checkpoint("best")
        reader = tf.train.load_checkpoint(checkpoint.prefix)
        shapes, averages = reader.get_variable_to_shape_map(), saved_averages(reader)
        loaded, left = {}, []
        for variable in tf.compat.v1.global_variables():
            name = name_of(variable)
            if is_state(name) or name == "global_step":
                continue
            if name.startswith(_HEAD) and not self._has_same_labels:
                left.append(f"{name} (other labels)")
            elif name not in shapes:
                left.append(f"{name} (not there)")
            elif variable.shape.as_list() != shapes[name]:
                left.append(f"{name} (shape {shapes[name]} there, {variable.shape.as_list()} here)")
            else:
                loaded[averages.get(name, name)] = variable
        if not any(variable.shape.rank > 1 for variable in loaded.values()):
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
        tf.compat.v1.train.init_from_checkpoint(checkpoint.prefix, loaded)
        names = _briefly(map(name_of, loaded.values()))
        _log.info("Warm start from %s loaded: %s", checkpoint.prefix, names)
        _log.info("Warm start left as new: %s", ", ".join(left) or "nothing")


def _answers(run: Run) -> Any:
    """What decides the meaning of the layer `logits`. A number's is relative to its scale."""
    target, columns = run.schema.target, run.schema.layout.targets
    has_numbers = any(one.kind == "regression" for one in columns)
    scale = (target.fitted, run.hparams.regression_loss) if has_numbers else None
    return target.labels, [(one.name, one.kind, sorted(one.counts)) for one in columns], scale


def _briefly(names: Iterable[str]) -> str:
    """An encoder has hundreds of variables, so each of its layers is named once."""
    return ", ".join(
        dict.fromkeys(re.sub(rf"^({bert.SCOPE}/\w+)/.*", r"\1", name) for name in names)
    )
