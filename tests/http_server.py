"""`zoo serve`'s application on loopback, in a thread of this process."""

import asyncio
import contextlib
import dataclasses
import http.client
import json
import socket
import threading

from aiohttp import web

from zoo.serving import server
from zoo.serving.limits import Limits
from zoo.serving.reloading import Served

URL = "/v1/models/m"


@dataclasses.dataclass
class Response:
    status: int
    text: str

    @property
    def json(self):
        return json.loads(self.text)


@dataclasses.dataclass
class Client:
    port: int
    served: Served

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)

    def open(self, path, method="GET", body=None):
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, path, body)
            response = connection.getresponse()
            return Response(response.status, response.read().decode())

    def post(self, body, path=":predict"):
        return self.open(
            URL + path, "POST", json.dumps(body) if isinstance(body, dict | list) else body
        )


@contextlib.contextmanager
def serving(version, **limits):
    served, loop = Served(str(version)), asyncio.new_event_loop()
    runner = web.AppRunner(server.application(served, "m", Limits(**limits)), **server.OPTIONS)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        loop.run_until_complete(runner.setup())
        loop.run_until_complete(web.SockSite(runner, listener).start())
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield Client(listener.getsockname()[1], served)
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()
