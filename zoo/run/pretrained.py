"""What a new run takes from the checkpoint that it starts from, and tells the user of it."""

import logging
from collections.abc import Mapping
from typing import Any

from input_fns.features.wordpiece import PieceFeature
from input_fns.pretrained.description import describe
from input_fns.pretrained.hub import Repository
from input_fns.schema import Schema
from input_fns.sources import names
from zoo.backbones.backbone import Backbone, TuningHParams
from zoo.base.errors import ZooError
from zoo.heads.head import Head
from zoo.hparams import HParams
from zoo.models import Model
from zoo.run.run import Run

_SHOWN_LABELS = 9

_log = logging.getLogger(__name__)


def defaults(model: Model, hparams: HParams, donor: Run | None) -> Mapping[str, Any]:
    """It reads only the config, so a checkpoint that cannot work is refused at once."""
    if model.backbone is None:
        return {}
    name = getattr(hparams, "pretrained", None)
    if donor:
        feature = donor.schema.pretrained_feature()
        found = feature and feature.pretrained
    else:
        found = describe(Repository(name)) if name else None
    backbone = model.backbone.of(found) if found else None
    return hparams.defaults_with(backbone) if isinstance(hparams, TuningHParams) else {}


def check_tuning(hparams: HParams, donor: Run | None) -> None:
    if not isinstance(hparams, TuningHParams):
        return
    if hparams.is_frozen and hparams.lora_rank:
        raise ZooError("with tune_blocks=0 no block has an adapter; raise it, or drop lora_rank")
    has_weights = hparams.pretrained or (donor and donor.schema.find(PieceFeature))
    if not has_weights and (hparams.tune_blocks != "all" or hparams.lora_rank):
        raise ZooError(
            "tune_blocks and lora_rank would freeze a network at random; set the hparam "
            "pretrained, or leave them out"
        )


def announce(model: Model, schema: Schema, hparams: HParams) -> None:
    feature = schema.pretrained_feature()
    if feature is None or not feature.fitted.weights:
        return
    backbone = Backbone.of_feature(feature)
    origin = backbone.model
    _log.info(
        "Starting from %s%s: %s, with %d blocks.",
        origin.name,
        f" at revision {origin.revision}" if origin.revision else "",
        origin.model_type,
        backbone.blocks,
    )
    if (classifier := backbone.classifier(training=True)) is None:
        return
    listed = names.listed(classifier.labels, _SHOWN_LABELS)
    if not (classifier.weights and model.keeps_classifier(schema, hparams)):
        _log.info("Its head (%s) is left out, since this network cannot hold it.", classifier.task)
    elif outputs := Head.of(schema).outputs_in(classifier):
        if schema.target.is_per_example:
            pairs = zip(schema.target.labels, outputs, strict=True)
            taken = [f"{ours} = {classifier.labels[index]}" for ours, index in pairs]
            listed = names.listed(taken, _SHOWN_LABELS)
        _log.info("Its head is kept, since the labels match its own: %s.", listed)
    else:
        _log.info(
            "Its head is left out, since it was made for another task (%s of %s). If those are "
            "your labels under other names, rename yours with --label_map.",
            classifier.task,
            listed,
        )
