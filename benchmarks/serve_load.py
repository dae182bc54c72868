"""Many clients against zoo.serve: python -m benchmarks.serve_load --model_dir=RUN

It starts the server on a free loopback port. Each client keeps one connection, and sends the
export's example request again as soon as it has an answer. An error is a failed connection, a
status other than 200, or an answer that differs from a lone client's by more than rounding. Exits 1
if there is any.
"""

import argparse
import concurrent.futures
import contextlib
import functools
import http.client
import json
import re
import subprocess
import sys
import time
import urllib.parse
from pathlib import Path
from typing import Any

import numpy as np

from zoo.base import runtime

_TIMEOUT_SECONDS = 30
_NUMBER = re.compile(rb"-?\d[\d.]*(?:e[-+]\d+)?")


@functools.lru_cache(1024)
def _agree(*answers: tuple[int, bytes]) -> bool:
    """A row's place in a batch can change its last digits."""
    texts, numbers = (
        [read(body) for _, body in answers] for read in (_NUMBER.split, _NUMBER.findall)
    )
    is_alike = answers[0][0] == answers[1][0] and texts[0] == texts[1]
    one, other = (np.array(found, float) for found in numbers)
    return is_alike and np.allclose(one, other, rtol=1e-4, atol=1e-5)


def measure(url: str, body: bytes, *, clients: int, seconds: float) -> dict[str, Any]:
    address = urllib.parse.urlsplit(url)

    def connect() -> contextlib.closing[http.client.HTTPConnection]:
        return contextlib.closing(
            http.client.HTTPConnection(address.netloc, timeout=_TIMEOUT_SECONDS)
        )

    def ask(connection: http.client.HTTPConnection) -> tuple[int, bytes]:
        connection.request("POST", address.path, body)
        response = connection.getresponse()
        return response.status, response.read()

    with connect() as connection:
        expected = ask(connection)
    if expected[0] != http.HTTPStatus.OK:
        raise SystemExit(f"the request is refused: {expected[1].decode().strip()}")
    start = time.perf_counter()

    def client(_: int) -> list[tuple[float, bool]]:
        calls: list[tuple[float, bool]] = []
        with connect() as connection:
            while (sent := time.perf_counter()) < start + seconds or not calls:
                try:
                    is_right = _agree(ask(connection), expected)
                except (OSError, http.client.HTTPException):
                    is_right = False
                    connection.close()
                calls.append((time.perf_counter() - sent, is_right))
        return calls

    with concurrent.futures.ThreadPoolExecutor(clients) as pool:
        calls = [call for some in pool.map(client, range(clients)) for call in some]
    elapsed = time.perf_counter() - start
    milliseconds = [1000 * latency for latency, _ in calls]
    ranks = {"p50": 50, "p90": 90, "p99": 99, "max": 100}
    return {
        "clients": clients,
        "seconds": round(elapsed, 1),
        "requests": len(calls),
        "errors": sum(not is_right for _, is_right in calls),
        "requests_per_second": round(len(calls) / elapsed, 1),
        "latency_ms": {
            n: round(float(np.percentile(milliseconds, q)), 1) for n, q in ranks.items()
        },
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model_dir", required=True, help="A run folder, or an export.")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--batch", type=int, default=1, help="Instances in each request.")
    flags = parser.parse_args()

    runtime.import_tensorflow()
    from zoo import api
    from zoo.storage import versions

    with api.export_of(flags.model_dir, "best", "averaged") as version:
        instances = json.loads(Path(version, versions.EXAMPLE_REQUEST).read_text())["instances"]
        body = json.dumps({"instances": instances * flags.batch}).encode()
        command = [sys.executable, "-m", "zoo.serve", f"--model_dir={version}", "--port=0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout
                if not (url := server.stdout.readline().strip()):
                    return 1  # the server has said why
                result = measure(
                    f"{url}:predict", body, clients=flags.clients, seconds=flags.seconds
                )
            finally:
                server.terminate()
    print(json.dumps({"batch": flags.batch, **result}))
    return int(result["errors"] > 0)


if __name__ == "__main__":
    sys.exit(main())
