import http.server
import socket
import threading

import pytest
from tensorflow_datasets.core.utils import gcs_utils

gcs_utils._is_gcs_disabled = True  # the tests make builders of their own


@pytest.fixture(autouse=True)
def lookups(monkeypatch):
    """The hosts that Python code looked up. Only loopback is let through."""
    hosts = []
    getaddrinfo = socket.getaddrinfo

    def only_loopback(host, *args, **kwargs):
        hosts.append(host)
        if host != "127.0.0.1":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return getaddrinfo(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setenv("no_proxy", "*")
    return hosts


@pytest.fixture
def serve(monkeypatch):
    """`serve(answer)` starts a loopback server that calls `answer(request)`, and gives its URL."""
    monkeypatch.delenv("ZOO_OFFLINE")
    servers = []
    finished = threading.Event()

    def start(answer):
        class Handler(http.server.BaseHTTPRequestHandler):
            do_GET = answer
            hang = staticmethod(finished.wait)

            def log_message(self, *args):
                pass

            def begin(self, size):
                self.send_response(200)
                self.send_header("Content-Length", str(size))
                self.end_headers()

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        servers.append(server)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}/"

    yield start
    finished.set()
    for server in servers:
        server.shutdown()
        server.server_close()
