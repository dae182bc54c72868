"""The example request that an export carries, and TF Serving's warm-up requests.

Those are `PredictionLog`s, written here field by field: the package with that message's class,
tensorflow-serving-api, would pin the version of TensorFlow.
"""

import json
import os
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from hooks.files import write_text
from input_fns.features.feature import Arrays
from zoo.display.json_values import by_row, to_json
from zoo.heads.head import CLASSIFICATION, DEFAULT_SIGNATURE, REGRESSION
from zoo.storage import versions

_LENGTH_DELIMITED = 2
_LOG_FIELDS = {CLASSIFICATION: 2, REGRESSION: 3}  # classify_log and regress_log


def write(version: str, inputs: Arrays, example_signatures: Sequence[str]) -> None:
    """`inputs` are a batch of one."""
    instances = by_row({name: to_json(name, values) for name, values in inputs.items()})
    request = json.dumps({"instances": instances}, indent=1) + "\n"
    write_text(os.path.join(version, versions.EXAMPLE_REQUEST), request)
    with tf.io.TFRecordWriter(os.path.join(version, versions.WARMUP)) as writer:
        writer.write(_predict_log(inputs))
        for signature in example_signatures:
            writer.write(_examples_log(signature, inputs))


def _predict_log(inputs: Arrays) -> bytes:
    request = _model_spec(DEFAULT_SIGNATURE)
    for name, values in inputs.items():
        tensor = tf.make_tensor_proto(values).SerializeToString()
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
