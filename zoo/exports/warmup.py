"""The example requests that an export carries, and TF Serving's warm-up requests.

Those are `PredictionLog`s, written here field by field: the package with that message's class,
tensorflow-serving-api, would pin the version of TensorFlow.
"""

import dataclasses
import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from hooks.files import write_text
from input_fns.features.feature import Arrays
from input_fns.schema import Schema
from zoo.display.json_values import by_row, to_json
from zoo.heads.head import CLASSIFICATION, DEFAULT_SIGNATURE, DRAW, EMBED, RAW, REGRESSION, Head
from zoo.heads.sampling import GENERATE, Sampling
from zoo.storage import versions

_LENGTH_DELIMITED = 2
_LOG_FIELDS = {CLASSIFICATION: 2, REGRESSION: 3}  # classify_log and regress_log


def write(version: str, schema: Schema, signatures: Mapping[str, Any]) -> None:
    inputs = schema.joined(lambda feature: feature.example_request())
    inputs = {one.name: inputs[one.name] for one in schema.inputs()}
    _write_json(os.path.join(version, versions.EXAMPLE_REQUEST), inputs)
    logs = [_examples_log(name, inputs) for name in Head.of(schema).example_signatures]
    settings = {k: np.array([v]) for k, v in dataclasses.asdict(Sampling(length=2)).items()}
    requests = {DEFAULT_SIGNATURE: inputs, EMBED: inputs, GENERATE: settings | inputs}
    requests[DRAW] = dict.fromkeys(("seed", "category"), np.array([0]))
    if schema.raw_inputs():
        cells = schema.joined(lambda feature: feature.example_cells())
        requests[RAW] = cells = {one.name: cells[one.name] for one in schema.raw_inputs()}
        _write_json(os.path.join(version, versions.RAW_REQUEST), cells, signature_name=RAW)
    with tf.io.TFRecordWriter(os.path.join(version, versions.WARMUP)) as writer:
        for name in filter(signatures.__contains__, requests):
            writer.write(_predict_log(name, signatures[name], requests[name]))
        for log in logs:
            writer.write(log)


def _write_json(path: str, inputs: Arrays, **more: str) -> None:
    instances = by_row({name: to_json(name, values) for name, values in inputs.items()})
    write_text(path, json.dumps({**more, "instances": instances}, indent=1) + "\n")


def _predict_log(signature: str, definition: Any, inputs: Arrays) -> bytes:
    request = _model_spec(signature)
    for name, wanted in sorted(definition.inputs.items()):
        tensor = tf.make_tensor_proto(inputs[name], wanted.dtype).SerializeToString()
        request += _field(2, _field(1, name.encode()) + _field(2, tensor))  # inputs: key, value
    return _field(6, _field(1, request))  # predict_log.request


def _examples_log(signature: str, inputs: Arrays) -> bytes:
    example = tf.train.Example()
    for name, values in inputs.items():
        feature, flat = example.features.feature[name], np.ravel(values).tolist()
        if values.dtype == object:
            feature.bytes_list.value.extend(map(tf.compat.as_bytes, flat))
        else:
            (feature.float_list if values.dtype.kind == "f" else feature.int64_list).value.extend(
                flat
            )
    listed = _field(1, example.SerializeToString(deterministic=True))
    request = _model_spec(signature) + _field(2, _field(1, listed))  # input.example_list
    return _field(_LOG_FIELDS[signature.rpartition("/")[2]], _field(1, request))  # request


def _model_spec(signature: str) -> bytes:
    return _field(1, _field(3, signature.encode()))  # model_spec.signature_name


def _field(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | _LENGTH_DELIMITED) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
