"""Gives a warm start the encodings that its donor's weights were learnt with."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from typing import Any

import tensorflow as tf

from input_fns import typed_json
from input_fns.features.feature import Feature
from input_fns.features.wordpiece import PieceFeature
from input_fns.pretrained.weights import WEIGHTS
from input_fns.schema import Schema
from input_fns.sources.names import flag
from input_fns.sources.source import Layout
from zoo.base.errors import ZooError
from zoo.hparams import HParams
from zoo.run.run import Run

_OF_PIECES = ("pretrained", "vocab_size", "min_count", "lowercase")
_OF_NEW_ENTRIES = ("vocab_size", "min_count")
_OF_BACKBONES = ("pretrained", "image_size", "resize")
_OF_WEIGHTS = ("embedding_size", "number_bins", "max_length")


def inherit_checkpoint(model: str, donor: Run) -> dict[str, Any]:
    """The hparams that chose the donor's backbone, for a run of the same model."""
    if donor.config["model"] != model or not donor.model.backbone:
        return {}
    return {name: value for name, value in vars(donor.hparams).items() if name in _OF_BACKBONES}


def inherit_defaults(defaults: Mapping[str, Any], donor: Run) -> dict[str, Any]:
    """Those that follow the data, but with the sizes that the donor's weights have."""
    theirs = {name: getattr(donor.hparams, name, None) for name in _OF_WEIGHTS}
    return {name: theirs.get(name) or value for name, value in defaults.items()}


def inherit_schema(draft: Schema, donor: Run, spec: str, defaults: HParams) -> Schema:
    """The weights mean something only with the vocabularies and scaling that they learnt with."""
    theirs = {feature.name: _as_learnt(feature, donor) for feature in donor.schema.features}

    def chosen_settings(ours: Feature, other: Feature) -> dict[str, Any]:
        """Those that are neither the donor's nor left at their defaults."""
        unset = typed_json.load(type(ours.settings), typed_json.dump(defaults))
        return {
            name: value
            for name, value in vars(ours.settings).items()
            if value not in (getattr(other.settings, name), getattr(unset, name))
        }

    def refuse_settings(names: Iterable[str], other: Feature) -> None:
        for name in names:
            raise ZooError(
                f"a warm start reads its input as {donor.folder.root} did, with "
                f"{name}={getattr(other.settings, name)}; leave that hparam out"
            )

    pieces, encoder = draft.find(PieceFeature), donor.schema.find(PieceFeature)
    # Any model with such an encoder can take it over, unless it has columns of its own as well.
    is_alike = pieces and encoder and pieces.kind == encoder.kind
    has_columns = is_alike and all(
        f.kind == "tokens" or f.goes_by_name for f in (pieces, encoder) if f
    )
    if pieces and encoder and not has_columns:
        refuse_settings((n for n in chosen_settings(pieces, encoder) if n in _OF_PIECES), encoder)
        inheriting = dataclasses.replace(pieces, donor=theirs[encoder.name])
        features = [inheriting if one is pieces else one for one in draft.features]
        return dataclasses.replace(draft, features=features)

    layout, features = _in_the_donors_form(draft, donor, spec), []
    free = () if pieces else _OF_NEW_ENTRIES
    for other in theirs.values():
        chosen = chosen_settings(next(f for f in draft.features if f.name == other.name), other)
        refuse_settings((name for name in chosen if name not in free), other)
        settings = dataclasses.replace(other.settings, **chosen)
        feature = dataclasses.replace(other, layout=layout, settings=settings)
        if other.grows:
            feature = dataclasses.replace(feature, fitted=None, donor=other)
        features.append(feature)
    return Schema(layout, features, draft.target)


def _in_the_donors_form(draft: Schema, donor: Run, spec: str) -> Layout:
    if (here := _described(draft)) != (there := _described(donor.schema)):
        kinds = {column.name: column.kind for column in donor.schema.layout.inputs}
        other = [c.name for c in draft.layout.inputs if kinds.get(c.name, c.kind) != c.kind]
        types = ",".join(f"{name}={kinds[name]}" for name in other)
        advice = f", so pass {flag('column_types', types)}" if types else ""
        raise ZooError(
            f"{donor.folder.root}: learnt from {there}, and {spec} has {here}; a warm start needs "
            f"the same inputs{advice}"
        )
    columns, wanted = draft.layout.inputs, donor.schema.layout.inputs
    if draft.features[0].goes_by_name:
        by_name = {column.name: column for column in columns}
        columns = tuple(by_name[column.name] for column in wanted)
    pairs = zip(columns, wanted, strict=True)
    features = {feature.kind: feature for feature in donor.schema.features}
    inputs = tuple(features[other.kind].continued(other, ours) for ours, other in pairs)
    return dataclasses.replace(draft.layout, inputs=inputs)


def _as_learnt(feature: Feature, donor: Run) -> Feature:
    """An encoder keeps the donor's sizes, and the donor's weights replace the pretrained ones."""
    hparams: Any = donor.hparams
    if feature.pretrained:
        fitted = dataclasses.replace(feature.fitted, weights=None)
    elif isinstance(feature, PieceFeature):
        sizes = dataclasses.asdict(hparams.encoder_of(feature).sizes)
        fitted = dataclasses.replace(feature.fitted, architecture=sizes, weights=None)
    else:
        return feature
    return dataclasses.replace(feature, fitted=fitted)


def _described(schema: Schema) -> str:
    return ", ".join(sorted(words for feature in schema.features for words in feature.describe()))


def copy_vocabularies(donor: Run, directory: str) -> None:
    source = donor.schema.directory
    tf.io.gfile.makedirs(directory)
    for name in tf.io.gfile.listdir(source):
        if not name.startswith(WEIGHTS):
            tf.io.gfile.copy(os.path.join(source, name), os.path.join(directory, name), True)
