"""Starts a run from the best weights of another."""

import dataclasses
import logging
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import tensorflow as tf

from input_fns.schema import Schema
from input_fns.tokenizers.wordpiece.fitting import WEIGHTS
from zoo.base.errors import ZooError
from zoo.run.run import Run
from zoo.train_op.averaging import saved_averages
from zoo.train_op.state import is_state, name_of

_HEAD = "logits/"
_OF_PIECES = ("pretrained", "vocab_size", "min_count", "lowercase")

_log = logging.getLogger(__name__)


def inherit_schema(draft: Schema, donor: Run, spec: str, defaults: Mapping[str, Any]) -> Schema:
    """The weights mean something only with the vocabularies and scaling that they learnt with."""
    theirs, encoder = donor.schema, _encoder_of(donor)
    are_taggers = draft["modality"] == theirs["modality"] == "tokens"
    if encoder and _reads_pieces(draft) and not are_taggers:
        _refuse_other_encoding(draft, donor, defaults, _OF_PIECES)
        return {**draft, "inherited": encoder}
    ours, wanted = draft["layout"]["inputs"], theirs["layout"]["inputs"]
    if _signature(draft) != _signature(theirs):
        raise ZooError(
            f"{donor.folder.root}: learnt from {', '.join(_signature(theirs))}, and {spec} has "
            f"{', '.join(_signature(draft))}; a warm start needs the same inputs"
        )
    if draft["modality"] == "table":
        by_name = {column["name"]: column for column in ours}
        ours = [by_name[column["name"]] for column in wanted]
    inputs = [{**one, "shape": other["shape"]} for one, other in zip(ours, wanted, strict=True)]
    _refuse_other_encoding(draft, donor, defaults, theirs["encoding"])
    fitted = {name: value for name, value in theirs["fitted"].items() if name != "weights"}
    return {
        **draft,
        "layout": {**draft["layout"], "inputs": inputs},
        "encoding": theirs["encoding"],
        "fitted": fitted | encoder,
    }


def _encoder_of(donor: Run) -> dict[str, Any]:
    """A BERT encoder's vocabulary and sizes, which any model with such an encoder can take over."""
    if "wordpiece" not in donor.schema["fitted"]:
        return {}
    hparams: Any = donor.hparams
    sizes = dataclasses.asdict(hparams.bert_sizes().settled(donor.schema))
    return {"wordpiece": donor.schema["fitted"]["wordpiece"], "architecture": sizes}


def _reads_pieces(schema: Schema) -> bool:
    if schema["modality"] == "tokens":
        return bool(schema["encoding"]["encoder"] == "bert")
    return schema["modality"] in ("wordpiece", "masked_text")


def _refuse_other_encoding(
    draft: Schema, donor: Run, defaults: Mapping[str, Any], names: Iterable[str]
) -> None:
    for name in names:
        value = donor.schema["encoding"][name]
        if draft["encoding"][name] not in (value, defaults[name]):
            raise ZooError(
                f"a warm start reads its input as {donor.folder.root} did, with {name}={value}; "
                "leave that hparam out"
            )


def _signature(schema: Schema) -> list[str]:
    columns = schema["layout"]["inputs"]
    if schema["modality"] == "table":
        return sorted(f"{column['name']} ({column['kind']})" for column in columns)
    if schema["modality"] == "sequence":
        return [f"sequences of {columns[0]['shape'][0]} channels"]
    if schema["modality"] == "tensor":
        return [f"{column['name']} {column['shape']}" for column in columns]
    texts = "pairs of texts" if len(columns) == 2 else "texts"
    if schema["modality"] == "tokens":
        texts = f"tagged sentences (further columns: {len(columns) - 1})"
    if _reads_pieces(schema):
        return [f"{texts} as word pieces"]
    return [texts if schema["modality"] in ("text", "tokens") else f"{schema['modality']}s"]


def copy_vocabularies(donor: Run, directory: str) -> None:
    source = donor.schema["directory"]
    tf.io.gfile.makedirs(directory)
    for name in tf.io.gfile.listdir(source):
        if not name.startswith(WEIGHTS):  # the donor's own weights replace the pretrained ones
            tf.io.gfile.copy(os.path.join(source, name), os.path.join(directory, name), True)


class WarmStartHook(tf.compat.v1.train.SessionRunHook):
    """Loads each variable that the donor has under the same name and shape, averaged if it can.

    It replaces the variables' initializers, so it works under any strategy.
    """

    def __init__(self, donor: Run, run: Run) -> None:
        self._donor = donor
        self._hparams = run.hparams
        self._has_same_labels = run.schema["labels"] == donor.schema["labels"]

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


def _briefly(names: Iterable[str]) -> str:
    """An encoder has hundreds of variables, so each of its layers is named once."""
    return ", ".join(dict.fromkeys(re.sub(r"^(bert/\w+)/.*", r"\1", name) for name in names))
