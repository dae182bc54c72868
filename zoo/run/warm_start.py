"""Starts a run from the best weights of another."""

import logging
import os
from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from input_fns.schema import Schema
from zoo.errors import ZooError
from zoo.run.run import Run
from zoo.train_op.averaging import saved_averages
from zoo.train_op.state import is_state, name_of

_HEAD = "logits/"

_log = logging.getLogger(__name__)


def inherit_schema(draft: Schema, donor: Run, spec: str, defaults: Mapping[str, Any]) -> Schema:
    """The weights mean something only with the vocabularies and scaling that they learnt with."""
    theirs = donor.schema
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
    for name, value in theirs["encoding"].items():
        if draft["encoding"][name] not in (value, defaults[name]):
            raise ZooError(
                f"a warm start reads its input as {donor.folder.root} did, with {name}={value}; "
                "leave that hparam out"
            )
    return {
        **draft,
        "layout": {**draft["layout"], "inputs": inputs},
        "encoding": theirs["encoding"],
        "fitted": theirs["fitted"],
    }


def _signature(schema: Schema) -> list[str]:
    columns = schema["layout"]["inputs"]
    if schema["modality"] == "table":
        return sorted(f"{column['name']} ({column['kind']})" for column in columns)
    if schema["modality"] == "sequence":
        return [f"sequences of {columns[0]['shape'][0]} channels"]
    if schema["modality"] == "tensor":
        return [f"{column['name']} {column['shape']}" for column in columns]
    return ["pairs of texts" if len(columns) == 2 else f"{schema['modality']}s"]


def copy_vocabularies(donor: Run, directory: str) -> None:
    source = donor.schema["directory"]
    tf.io.gfile.makedirs(directory)
    for name in tf.io.gfile.listdir(source):
        tf.io.gfile.copy(os.path.join(source, name), os.path.join(directory, name), overwrite=True)


class WarmStartHook(tf.compat.v1.train.SessionRunHook):
    """Loads each variable that the donor has under the same name and shape, averaged if it can."""

    def __init__(self, donor: Run, run: Run) -> None:
        self._donor = donor
        self._hparams = run.hparams
        self._has_same_labels = run.schema["labels"] == donor.schema["labels"]
        self._loaded: list[tuple[tf.Variable, Any]] = []

    def begin(self) -> None:
        checkpoint = self._donor.checkpoint("best")
        reader = tf.train.load_checkpoint(checkpoint.prefix)
        shapes, averages = reader.get_variable_to_shape_map(), saved_averages(reader)
        left = []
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
                self._loaded.append((variable, reader.get_tensor(averages.get(name, name))))
        if not any(variable.shape.rank > 1 for variable, _ in self._loaded):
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
        names = ", ".join(name_of(variable) for variable, _ in self._loaded)
        _log.info("Warm start from %s loaded: %s", checkpoint.prefix, names)
        _log.info("Warm start left as new: %s", ", ".join(left) or "nothing")

    def after_create_session(self, session: tf.compat.v1.Session, coord: Any) -> None:
        feeds = {variable.initializer.inputs[1]: value for variable, value in self._loaded}
        session.run([variable.initializer for variable, _ in self._loaded], feeds)
        self._loaded = []
