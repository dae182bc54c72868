"""TF Serving's REST API over one `Servable`, as a Flask application."""

import json
import logging
import re
import socket
from typing import Any

import flask
import numpy as np
import tensorflow as tf
import waitress  # type: ignore[import-untyped]
from google.protobuf import json_format
from werkzeug import exceptions

from zoo.base.errors import ZooError
from zoo.display.json_values import to_json
from zoo.serving import rest
from zoo.serving.servable import Servable

_MODEL = r"(?i)/v1/models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18}))?"
_ROUTES = {
    "GET": re.compile(_MODEL + "(?:/(?P<verb>metadata))?"),
    "POST": re.compile(_MODEL + ":(?P<verb>predict|classify|regress)"),
}
_THREADS = 4
# A client that is still sending cannot read an answer. So a body up to this many times the limit
# is taken in, to disk, and then refused; a larger one is cut off.
_PATIENCE = 4

_log = logging.getLogger(__name__)


def application(servable: Servable, name: str, body_limit: int) -> flask.Flask:
    app = flask.Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = body_limit
    app.url_map.merge_slashes = False

    @app.route("/", defaults={"path": ""}, methods=list(_ROUTES))
    @app.route("/<path:path>", methods=list(_ROUTES))
    def answer(path: str) -> flask.Response:
        verb = _verb(flask.request, name, servable.number)
        if verb == "status":
            return _json(_status(servable))
        if verb == "metadata":
            return _json(_metadata(servable, name))
        request = rest.parse(flask.request.get_data())
        return _json(_VERBS[verb](servable, request))

    @app.errorhandler(Exception)
    def refuse(error: Exception) -> flask.Response:
        if isinstance(error, ZooError):
            return _json({"error": str(error)}, 400)
        if isinstance(error, exceptions.RequestEntityTooLarge):
            cause = f"the body is over the limit of {body_limit:,} bytes"
            return _json({"error": f"{cause}; send less, or raise --max_body_mib"}, 413)
        if isinstance(error, exceptions.HTTPException):
            return _json({"error": error.description}, error.code or 400)
        if isinstance(error, MemoryError | tf.errors.ResourceExhaustedError):
            return _json({"error": "out of memory; send fewer examples at a time"}, 429)
        _log.error("a request failed: %r", error)
        return _json({"error": f"the server failed ({type(error).__name__}); see its log"}, 500)

    return app


def create(app: flask.Flask, listener: socket.socket) -> Any:
    """A server whose `run` answers until Ctrl-C."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a warning per waiting request
    return waitress.create_server(
        app,
        sockets=[listener],
        threads=_THREADS,
        max_request_body_size=_PATIENCE * app.config["MAX_CONTENT_LENGTH"],
    )


def _verb(request: flask.Request, name: str, number: int) -> str:
    found = _ROUTES["POST" if request.method == "POST" else "GET"].fullmatch(request.path)
    if found is None:
        raise ZooError(
            f"{request.method} {request.path[:200]} is not in the API; GET /v1/models/{name} or "
            f"its /metadata, or POST to /v1/models/{name}:predict"
        )
    if found["name"] != name:
        raise exceptions.NotFound(f"there is no model {found['name'][:60]!r}; this one is {name!r}")
    if found["version"] and int(found["version"]) != number:
        raise exceptions.NotFound(f"version {found['version']} is not loaded; version {number} is")
    return (found["verb"] or "status").lower()


def _json(content: Any, status: int = 200) -> flask.Response:
    return flask.Response(json.dumps(content) + "\n", status, mimetype="application/json")


def _status(servable: Servable) -> dict[str, Any]:
    well = {"error_code": "OK", "error_message": ""}
    version = {"version": str(servable.number), "state": "AVAILABLE", "status": well}
    return {"model_version_status": [version]}


def _metadata(servable: Servable, name: str) -> dict[str, Any]:
    signatures = {key: _with_defaults(one) for key, one in sorted(servable.signatures.items())}
    return {
        "model_spec": {"name": name, "signature_name": "", "version": str(servable.number)},
        "metadata": {"signature_def": {"signature_def": signatures}},
    }


def _with_defaults(message: Any) -> dict[str, Any]:
    # The second argument prints fields at their defaults; protobuf 5 gave it another name.
    return dict(json_format.MessageToDict(message, True, preserving_proto_field_name=True))


def _predict(servable: Servable, request: dict[str, Any]) -> dict[str, Any]:
    signature = rest.signature_name(request)
    inputs = rest.predict_inputs(request, servable.inputs(signature))
    return rest.predict_response(request, servable.call(signature, inputs))


def _classify(servable: Servable, request: dict[str, Any]) -> dict[str, Any]:
    outputs = _on_examples(servable, request, "classify")
    shape = next(iter(outputs.values())).shape
    classes = to_json("classes", outputs.get("classes", np.full(shape, b"", object)))
    scores = to_json("scores", outputs.get("scores", np.zeros(shape)))
    if len(shape) != 2 or np.shape(classes) != np.shape(scores):
        raise ZooError("to :classify, classes and scores must have the shape [batch, classes]")
    pairs = zip(classes, scores, strict=True)
    return {"results": [list(zip(*pair, strict=True)) for pair in pairs]}


def _regress(servable: Servable, request: dict[str, Any]) -> dict[str, Any]:
    values = _on_examples(servable, request, "regress")["outputs"]
    if values.size != len(request["examples"]):
        raise ZooError("to :regress, the output must have one number for each example")
    return {"results": to_json("outputs", values.ravel())}


def _on_examples(servable: Servable, request: dict[str, Any], verb: str) -> rest.Arrays:
    signature = rest.signature_name(request)
    servable.inputs(signature)
    method = f"tensorflow/serving/{verb}"
    fitting = sorted(name for name, one in servable.signatures.items() if one.method_name == method)
    if signature not in fitting:
        advice = f'add "signature_name": "{fitting[0]}"' if fitting else "use :predict"
        raise ZooError(f"the signature {signature!r} does not {verb}; {advice}")
    examples = rest.serialized_examples(request)
    try:
        return servable.call(signature, {"inputs": examples})
    except ZooError as error:
        if "Data types don't match" not in str(error):
            raise
        raise ZooError(f"{error}; a float feature needs its decimal point, as in 1.0") from error


_VERBS = {"predict": _predict, "classify": _classify, "regress": _regress}
