"""Calls exports with nothing but TensorFlow. Each line of stdin is [EXPORT, [request, ...]]."""

import base64
import json
import sys
import traceback

sys.modules.update(dict.fromkeys(["zoo", "hooks", "input_fns", "tensorflow_estimator"]))

import tensorflow as tf  # noqa: E402


def answer(model, request):
    signature = model.signatures[request["signature"]]
    inputs = {}
    for name, spec in signature.structured_input_signature[1].items():
        values = request["inputs"][name]
        if spec.dtype == tf.string:
            values = tf.nest.map_structure(base64.b64decode, values)
        inputs[name] = tf.constant(values, spec.dtype)
    return {name: value.numpy().tolist() for name, value in signature(**inputs).items()}


for export, requests in map(json.loads, sys.stdin):
    try:
        model = tf.saved_model.load(export)
        answers = [answer(model, request) for request in requests]
    except Exception:
        answers = traceback.format_exc()
    print(json.dumps(answers, default=bytes.decode), flush=True)
