"""TF Serving's REST API, as an aiohttp application.

The event loop does only what is quick, so that it can always answer or refuse at once.
"""

import asyncio
import concurrent.futures
import json
import logging
import re
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from aiohttp import web
from google.protobuf import json_format

from zoo.base.errors import ZooError
from zoo.serving import calls
from zoo.serving.batching import Scheduler
from zoo.serving.limits import Busy, Limits, TooLarge
from zoo.serving.reloading import Served
from zoo.serving.servable import Servable

_MODEL = r"(?i)/v1/models/(?P<name>[^/:]+)(?:/versions/(?P<version>[0-9]{1,18}))?"
_ROUTES = {
    "GET": re.compile(_MODEL + "(?:/(?P<verb>metadata))?"),
    "POST": re.compile(_MODEL + ":(?P<verb>predict|classify|regress)"),
}
_SMALL = 1 << 14  # bytes of JSON, or values, that the event loop handles itself
_BODIES = 16  # the memory for all requests, in bodies of the largest size
_SECONDS_TO_SEND = 120
# For `web.run_app` or a `web.AppRunner`. A client that hangs up cancels its work.
OPTIONS: dict[str, Any] = {"access_log": None, "handler_cancellation": True, "shutdown_timeout": 10}

_log = logging.getLogger(__name__)


class _Absent(ZooError):
    """No such model or version."""


def application(served: Served, name: str, limits: Limits) -> web.Application:
    # aiohttp would log a traceback for each client that does not speak HTTP.
    logging.getLogger("aiohttp.server").setLevel(logging.CRITICAL)
    app = web.Application(handler_args={"auto_decompress": False})
    app.router.add_route("*", "/{path:(?s:.*)}", _Handler(served, name, limits).answer)
    return app


class _Handler:
    def __init__(self, served: Served, name: str, limits: Limits) -> None:
        self._served, self._name, self._limits = served, name, limits
        self._scheduler = Scheduler(limits)
        self._json_thread = concurrent.futures.ThreadPoolExecutor(1)
        self._held_bytes = 0

    async def answer(self, request: web.Request) -> web.Response:
        servable = self._served.servable
        if request.method not in ("GET", "HEAD", "POST"):
            return _error(f"the method {request.method} is not allowed; use GET or POST", 405)
        try:
            verb = _verb(request, self._name, servable.number)
            if verb == "status":
                return _json(_status(servable))
            if verb == "metadata":
                return _json(_metadata(servable, self._name))
            return await self._call(request, servable, verb)
        except Exception as error:
            return _refusal(error)

    async def _call(self, request: web.Request, servable: Servable, verb: str) -> web.Response:
        body = bytearray()
        try:
            self._check_body(request.content_length or 0)
            while not request.content.at_eof():
                await self._read(request, body)
            call = await self._done(len(body), calls.prepare, servable, verb, body, self._limits)
            outputs = await self._scheduler.outputs(call)
            size = sum(values.size for values in outputs.values())
            response: web.Response = await self._done(size, lambda: _json(call.respond(outputs)))
            return response
        finally:
            self._held_bytes -= len(body)

    async def _read(self, request: web.Request, body: bytearray) -> None:
        part = request.content.read_nowait()
        part = part or await asyncio.wait_for(request.content.readany(), _SECONDS_TO_SEND)
        body += part
        self._held_bytes += len(part)
        self._check_body(len(body))
        if len(body) > _SMALL and self._held_bytes > _BODIES * self._limits.max_body_mib << 20:
            raise Busy("too many large requests are waiting; try again, or raise --max_body_mib")

    def _check_body(self, size: int) -> None:
        self._limits.check("max_body_mib", -(-size >> 20), "MiB")

    async def _done(self, size: int, work: Callable[..., Any], *arguments: Any) -> Any:
        if size <= _SMALL:
            return work(*arguments)
        return await asyncio.get_running_loop().run_in_executor(self._json_thread, work, *arguments)


def _refusal(error: Exception) -> web.Response:
    if isinstance(error, Busy):
        response = _error(str(error), 503)
        response.headers["Retry-After"] = "1"
        return response
    if isinstance(error, ZooError):
        advice = "; a float feature needs its decimal point, as in 1.0"
        cause = str(error) + advice * ("Data types don't match" in str(error))
        return _error(cause, {TooLarge: 413, _Absent: 404}.get(type(error), 400))
    if isinstance(error, asyncio.TimeoutError | web.RequestPayloadError | ConnectionError):
        return _error("the body did not arrive whole; send it again", 400)
    if isinstance(error, MemoryError | tf.errors.ResourceExhaustedError):
        return _error("out of memory; send fewer examples at a time", 429)
    _log.error("a request failed: %r", error)
    return _error(f"the server failed ({type(error).__name__}); see its log", 500)


def _verb(request: web.Request, name: str, number: int) -> str:
    found = _ROUTES["POST" if request.method == "POST" else "GET"].fullmatch(request.path)
    if found is None:
        raise ZooError(
            f"{request.method} {request.path[:200]} is not in the API; GET /v1/models/{name} or "
            f"its /metadata, or POST to /v1/models/{name}:predict"
        )
    if found["name"] != name:
        raise _Absent(f"there is no model {found['name'][:60]!r}; this one is {name!r}")
    if found["version"] and int(found["version"]) != number:
        raise _Absent(f"version {found['version']} is not loaded; version {number} is")
    return (found["verb"] or "status").lower()


def _json(content: Any, status: int = 200) -> web.Response:
    body = f"{json.dumps(content)}\n".encode()
    return web.Response(body=body, status=status, content_type="application/json")


def _error(cause: str, status: int) -> web.Response:
    return _json({"error": cause}, status)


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
