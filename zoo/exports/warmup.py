"""TF Serving's warm-up requests.

They are `PredictionLog`s, written here field by field: the package with that message's class,
tensorflow-serving-api, would pin the version of TensorFlow.
"""

from collections.abc import Iterable, Mapping

import numpy as np
import tensorflow as tf

_LENGTH_DELIMITED = 2


def predict_log(signature: str, inputs: Mapping[str, np.ndarray]) -> bytes:
    request = _model_spec(signature)
    for name, values in inputs.items():
        tensor = tf.make_tensor_proto(values).SerializeToString()
        request += _field(2, _field(1, name.encode()) + _field(2, tensor))  # inputs: key, value
    return _field(6, _field(1, request))  # predict_log.request


def classify_log(signature: str, examples: Iterable[tf.train.Example]) -> bytes:
    listed = b"".join(_field(1, one.SerializeToString(deterministic=True)) for one in examples)
    request = _model_spec(signature) + _field(2, _field(1, listed))  # input.example_list
    return _field(2, _field(1, request))  # classify_log.request


def write(path: str, logs: Iterable[bytes]) -> None:
    with tf.io.TFRecordWriter(path) as writer:
        for log in logs:
            writer.write(log)


def _model_spec(signature: str) -> bytes:
    return _field(1, _field(3, signature.encode()))  # model_spec.signature_name


def _field(number: int, content: bytes) -> bytes:
    return _varint(number << 3 | _LENGTH_DELIMITED) + _varint(len(content)) + content


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
