"""The expected answers follow TF Serving's json_tensor.cc and http_rest_api_handler.cc."""

import base64
import json
import math

import pytest
import tensorflow as tf

from input_fns.sources.images.decode import decode_images
from tests.http_server import URL, serving
from zoo.base.errors import ZooError
from zoo.serving.servable import Servable

pytestmark = [pytest.mark.both_versions, pytest.mark.xdist_group("server")]
v1 = tf.compat.v1


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A SavedModel that is not ours, and has no schema."""
    folder = tmp_path_factory.mktemp("any") / "7"
    with tf.Graph().as_default(), v1.Session() as session:
        x, n = v1.placeholder(tf.float32, [None, 2]), v1.placeholder(tf.int32, [None])
        text, examples = v1.placeholder(tf.string, [None]), v1.placeholder(tf.string, [None])
        size = tf.io.parse_example(examples, {"size": tf.io.FixedLenFeature([], tf.float32)})[
            "size"
        ]
        predicts = v1.saved_model.predict_signature_def
        signatures = {
            "serving_default": predicts({"x": x, "n": n}, {"twice": 2 * x, "odd": n % 2 > 0}),
            "echo": predicts({"text": text}, {"copy_bytes": tf.identity(text)}),
            "total": predicts({"x": x}, {"total": tf.reduce_sum(x)}),
            "image": predicts({"image": text}, {"pixels": decode_images(text, (1, 1, 1))}),
            "sizes": v1.saved_model.regression_signature_def(examples, size + 1),
            "kinds": v1.saved_model.classification_signature_def(
                examples, None, tf.stack([size, -size], 1)
            ),
        }
        builder = v1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()
    return folder


@pytest.fixture(scope="module")
def client(folder):
    with serving(folder, max_body_mib=1) as client:
        yield client


def test_status_and_metadata_have_tf_servings_form(client):
    well = {"error_code": "OK", "error_message": ""}
    status = {"model_version_status": [{"version": "7", "state": "AVAILABLE", "status": well}]}
    assert client.open(URL).json == client.open(f"{URL}/versions/7").json == status
    metadata = client.open(f"{URL}/versions/7/metadata").json
    assert metadata["model_spec"] == {"name": "m", "signature_name": "", "version": "7"}
    x = metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]["inputs"]["x"]
    dimensions = [{"size": "-1", "name": ""}, {"size": "2", "name": ""}]
    assert x["dtype"] == "DT_FLOAT"
    assert x["tensor_shape"] == {"dim": dimensions, "unknown_rank": False}


@pytest.mark.parametrize(
    ("request_", "response"),
    [
        (
            {"instances": [{"x": [0.1, 2], "n": 1}, {"n": 2, "x": [math.nan, -math.inf]}]},
            {
                "predictions": [
                    {"odd": True, "twice": [0.2, 4.0]},
                    {"odd": False, "twice": [math.nan, -math.inf]},
                ]
            },
        ),
        (
            {"inputs": {"x": [[1, 2]], "n": [3], "ignored": 1}, "signature_name": ""},
            {"outputs": {"odd": [True], "twice": [[2.0, 4.0]]}},
        ),
        (
            {"signature_name": "echo", "instances": [{"b64": "/w"}, "é"]},
            {"predictions": [{"b64": "/w=="}, {"b64": "w6k="}]},
        ),
        ({"signature_name": "total", "inputs": [[1, 2], [3, 4]]}, {"outputs": 10.0}),
    ],
)
def test_predict_answers_in_the_form_that_it_was_asked_in(client, request_, response):
    assert client.post(request_, "/versions/7:predict").text.strip() == json.dumps(response)


def test_examples_take_the_context_and_are_regressed_and_classified(client):
    request = {"context": {"size": 5.0}, "examples": [{"size": [1.5]}, {"other": "x"}]}
    regressed = client.post({**request, "signature_name": "sizes"}, ":regress")
    assert regressed.json == {"results": [2.5, 6.0]}
    classified = client.post({**request, "signature_name": "kinds"}, ":classify")
    assert classified.json == {"results": [[["", 1.5], ["", -1.5]], [["", 5.0], ["", -5.0]]]}


def one(**inputs):
    return {"instances": [{"x": [1, 2], "n": 1, **inputs}]}


def to(signature, *instances):
    return {"signature_name": signature, "instances": instances}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not valid JSON"),
        (b'{"instances": ["\xff"]}', "UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"inputs": {"n": 1, "x": ' + b"[" * 200 + b"]" * 200 + b"}}", "has the shape"),
        ([1], "must be a JSON object"),
        ({}, "either 'instances'"),
        ({**one(), "inputs": {}}, "either 'instances'"),
        ({"instances": []}, "at least one"),
        ({"instances": [[1, 2]]}, "the inputs are n, x"),
        ({"instances": [{"x": [1, 2]}]}, 'instance 0 lacks the input "n"'),
        (one(y=1), '"y" is no input'),
        (one(x=[1, None]), 'input "x"[0][1] is null, and must be a number (NaN'),
        (one(x=[1, True]), "is true"),
        (one(x=[1, [2]]), "is [2]"),
        (one(x=[1, 10**400]), "does not fit float32"),
        (one(x=[1, 2, 3]), "[1, 3], batch first, and must have [any, 2]"),
        (one(n=1.0), "whole number"),
        (one(n=2**31), "does not fit int32"),
        ({"inputs": {"x": [[1, 2], [3]], "n": [1, 2]}}, "unequal length"),
        ({**one(), "signature_name": 3}, "must be a string"),
        (to("ecko", "a"), "the signatures are echo, image"),
        (to("echo", "a", {"text": "b"}), "instance 1: either every"),
        (to("echo", {"b64": "a-_b"}), "not standard base64"),
        (to("echo", "\ud83d"), "surrogate"),
        (to("total", [1, 2]), "send 'inputs'"),
        (to("image", "not an image"), "PNG"),
        (to("image", {"b64": base64.b64encode(b"\xff\xd8\xff\xe0cut").decode()}), "refused"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_gets_400_and_its_cause_on_one_line(client, body, cause, capfd):
    response = client.post(body)
    assert response.status == 400
    (line,) = response.json["error"].splitlines()
    assert cause in line
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"signature_name": "serving_default"}, 'add "signature_name": "kinds"'),
        ({"examples": [3]}, "example 0 must be an object"),
        ({"examples": [{"size": None}]}, "leave a missing feature out"),
        ({"examples": [{"size": [1, 2.5]}]}, "of one type"),
        ({"examples": [{"size": 1}]}, "decimal point"),
        ({"examples": [{"size": 2**63}]}, "int64"),
        ({"examples": [{}]}, "size"),
    ],
)
def test_bad_examples_get_400_and_their_cause(client, body, cause):
    response = client.post({"signature_name": "kinds", **body}, ":classify")
    assert response.status == 400
    assert cause in response.json["error"]


@pytest.mark.parametrize(
    ("method", "path", "status", "cause"),
    [
        ("GET", "/v1/models/other", 404, "this one is 'm'"),
        ("POST", f"{URL}/versions/6:predict", 404, "version 7 is"),
        ("GET", f"{URL}:predict", 400, f"POST to {URL}:predict"),
        ("GET", "/", 400, f"GET {URL}"),
        ("DELETE", URL, 405, "not allowed"),
    ],
)
def test_a_wrong_address_gets_the_right_one(client, method, path, status, cause):
    response = client.open(path, method=method)
    assert response.status == status
    assert cause in response.json["error"]


def test_a_body_over_the_limit_gets_413(client):
    body = json.dumps(one()).encode()
    assert client.post(body.ljust(1 << 20)).status == 200
    in_chunks = iter([body, b" " * (1 << 20)])
    for response in map(client.post, (body.ljust(1 + (1 << 20)), body.ljust(9 << 20), in_chunks)):
        assert response.status == 413
        assert "--max_body_mib" in response.json["error"]


def test_a_damaged_saved_model_gets_one_line(folder, tmp_path):
    (tmp_path / "saved_model.pb").write_bytes((folder / "saved_model.pb").read_bytes()[:999])
    with pytest.raises(ZooError, match=r"^[^\n]*cannot be loaded[^\n]*$"):
        Servable(str(tmp_path))
