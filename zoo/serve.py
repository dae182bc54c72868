"""Answers TF Serving's REST API with an export, and takes up each new version."""

import contextlib
import dataclasses
import errno
import importlib.util
import ipaddress
import logging
import re
import socket
import sys
from collections.abc import Sequence

from absl import flags

from zoo import api
from zoo.base.errors import ZooError
from zoo.cli import command, shared_flags
from zoo.serving.limits import Limits

# Both as in TF Serving's container, so that one URL fits both servers.
DEFAULT_NAME = "model"
DEFAULT_PORT = 8501

_log = logging.getLogger("zoo.serve")


def _check(values: flags.FlagValues) -> None:
    if not re.fullmatch(r"\w[\w.-]*", values.model_name, re.ASCII):
        raise ZooError("--model_name is part of a URL; use letters, digits, _, . and - only")
    if not importlib.util.find_spec("aiohttp"):
        raise ZooError(
            f"zoo serve needs aiohttp; run {command.python()} -m pip install aiohttp, or install "
            "Estimator Zoo with its serve extra"
        )


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]"), port), family=family)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            advice = "stop the program that has it, or pass another --port (0 picks a free one)"
            raise ZooError(f"port {port} is taken; {advice}") from error
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise ZooError(
            f"cannot listen on {host}, port {port} ({cause}); check --host and --port"
        ) from error


def _serve(values: flags.FlagValues, _: list[str]) -> None:
    from aiohttp import web

    from zoo.serving import reloading, server
    from zoo.storage import versions

    limits = Limits(**{one.name: values[one.name].value for one in dataclasses.fields(Limits)})
    is_default = (values.checkpoint, values.weights) == ("best", "averaged")
    base = versions.base_of(values.model_dir) if is_default else None
    newest = base and reloading.newest_in(base)
    with _listen(values.host, values.port) as listener:
        host, port = listener.getsockname()[:2]
        url = f"http://{f'[{host}]' if ':' in host else host}:{port}/v1/models/{values.model_name}"
        with api.export_of(values.model_dir, values.checkpoint, values.weights) as version:
            served = reloading.Served(version)
        if not ipaddress.ip_address(host).is_loopback:
            _log.warning("anyone who can reach port %d can use the model: there is no login", port)
        _log.info("Serving version %d until Ctrl-C.", served.servable.number)
        if curl := versions.curl_command(version, url):
            _log.info("Try it:\n  %s", curl)
        app = server.application(served, values.model_name, limits)
        with served.following(base, newest) if base else contextlib.nullcontext():
            web.run_app(
                app, sock=listener, print=lambda _: print(url, flush=True), **server.OPTIONS
            )


def main(arguments: Sequence[str] | None = None) -> int:
    values = flags.FlagValues()
    shared_flags.define_run(values, "The run folder, or an export.")
    flags.DEFINE_string("host", "127.0.0.1", "The address to listen on.", values)
    flags.DEFINE_integer("port", DEFAULT_PORT, "The port; 0 picks a free one.", 0, 65535, values)
    flags.DEFINE_string("model_name", DEFAULT_NAME, "The model's name in URLs.", values)
    for limit in dataclasses.fields(Limits):
        flags.DEFINE_integer(limit.name, limit.default, limit.metadata["help"], 1, None, values)
    return command.run("serve", __doc__, values, arguments, _serve, ("model_dir", "host"), _check)


if __name__ == "__main__":
    sys.exit(main())
