"""Calls an export with nothing but TensorFlow: python -I plain_tensorflow.py EXPORT < requests."""

import base64
import json
import sys

sys.modules.update(dict.fromkeys(["zoo", "hooks", "input_fns", "tensorflow_estimator"]))

import tensorflow as tf  # noqa: E402

model = tf.saved_model.load(sys.argv[1])
for line in sys.stdin:
    request = json.loads(line)
    signature = model.signatures[request["signature"]]
    inputs = {}
    for name, spec in signature.structured_input_signature[1].items():
        values = request["inputs"][name]
        if spec.dtype == tf.string:
            values = tf.nest.map_structure(base64.b64decode, values)
        inputs[name] = tf.constant(values, spec.dtype)
    outputs = {name: value.numpy().tolist() for name, value in signature(**inputs).items()}
    print(json.dumps(outputs, default=bytes.decode))
