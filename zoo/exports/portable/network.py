"""A checkpoint as a SavedModel that a converter can follow: the network, without what it lacks."""

import dataclasses
import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import tensorflow as tf

from input_fns.features.feature import Feature, Input, input_name
from input_fns.schema import Schema
from input_fns.serving import serving_inputs
from input_fns.store.shards import Tensors
from zoo.bridge.estimator import Estimator, ServingInputReceiver
from zoo.exports import saved_model
from zoo.exports.portable.format import Format
from zoo.heads.head import DEFAULT_SIGNATURE, EMBED
from zoo.layers import portability


@dataclasses.dataclass(frozen=True)
class Network:
    folder: str
    signature: Any  # a `SignatureDef`
    # For each feature: the signature's name for each of its inputs that the network reads.
    names: Sequence[Mapping[str, str]]


def write(estimator: Estimator, prefix: str, schema: Schema, format: Format) -> Network:
    """Into the Estimator's folder. Its one signature also has the output of `embed`."""
    wanted = [_inputs_of(feature, schema) for feature in schema.features]
    placeholders: list[Tensors] = []

    def receiver() -> ServingInputReceiver:
        portability.require()
        features: Tensors = {}
        for feature, inputs in zip(schema.features, wanted, strict=True):
            given = {i.name: tf.compat.v1.placeholder(i.dtype, [None, *i.shape]) for i in inputs}
            features |= given if feature.is_encoded_by_client else feature.encode_portable(given)
            placeholders.append(given)
        tensors = {one.op.name: one for given in placeholders for one in given.values()}
        return ServingInputReceiver(features, tensors)

    folder = estimator.export_saved_model(estimator.model_dir, receiver, checkpoint_path=prefix)
    saved = saved_model.read_graph(folder := os.fsdecode(folder))
    signatures = saved.meta_graphs[0].signature_def
    signature = signatures[DEFAULT_SIGNATURE]
    for name, output in signatures[EMBED].outputs.items() if EMBED in signatures else ():
        signature.outputs[name].CopyFrom(output)
    for name in set(signatures) - {DEFAULT_SIGNATURE}:
        del signatures[name]
    names = _name_inputs(signature, placeholders, () if format.shares_names else signature.outputs)
    format.lowering.apply(saved.meta_graphs[0])
    saved_model.write_graph(folder, saved)
    return Network(folder, signature, names)


def _inputs_of(feature: Feature, schema: Schema) -> list[Input]:
    if not feature.is_encoded_by_client:
        return feature.portable_inputs()
    with tf.Graph().as_default():
        encoded, _ = serving_inputs(dataclasses.replace(schema, features=[feature]))
    numeric = {name: one for name, one in encoded.items() if one.dtype != tf.string}
    return [Input(name, one.dtype, tuple(one.shape[1:])) for name, one in numeric.items()]


def _name_inputs(
    signature: Any, placeholders: Sequence[Tensors], reserved: Collection[str]
) -> list[dict[str, str]]:
    """Leaves out those that no output needs. A table's column may already have another's name."""
    graph = next(iter(placeholders[0].values())).graph
    waiting = [graph.get_tensor_by_name(one.name).op for one in signature.outputs.values()]
    needed = set(waiting)
    while waiting:
        new = {one.op for one in waiting.pop().inputs} - needed
        needed |= new
        waiting += new
    signature.inputs.clear()
    names: list[dict[str, str]] = [{} for _ in placeholders]
    taken = set(reserved)
    for found, given in zip(names, placeholders, strict=True):
        for own, tensor in (item for item in given.items() if item[1].op in needed):
            found[own] = name = input_name(own, taken) if own in taken else own
            with graph.as_default():
                signature.inputs[name].CopyFrom(tf.compat.v1.saved_model.build_tensor_info(tensor))
            taken.add(name)
    return names
