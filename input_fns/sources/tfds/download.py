"""Downloading and preparing a data set, without waiting long for a server that gives nothing.

TFDS has no setting for that. By itself it took 204 seconds to give up on a closed port, and was
still waiting for a silent server after 300, in threads that keep the process alive.
"""

import contextlib
import io
import itertools
import queue
import sys
import threading
import time
import urllib.parse
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import downloader
from tensorflow_datasets.core.utils import temporary_assignment, tqdm_utils

FIRST_BYTES_SECONDS = 5.0
STALL_SECONDS = 60.0  # once data has come, the network is known to work
_RETRIES = 2
_POLL_SECONDS = 0.05
_READ_BYTES = 1 << 10  # the smallest sign of life
_BLOCK_BYTES = 1 << 18


def prepare(builder: Any) -> None:
    watch = _Watch(downloader._open_url)
    downloaders: list[Any] = []

    def new_downloader(*args: Any, **kwargs: Any) -> Any:
        downloaders.append(downloader._Downloader(*args, **kwargs))
        return downloaders[-1]

    with (
        temporary_assignment(downloader, "_open_url", watch.open),
        temporary_assignment(downloader, "get_downloader", new_downloader),
        temporary_assignment(downloader, "MAX_RETRIES", _RETRIES),
        temporary_assignment(tqdm_utils, "_active", sys.stderr.isatty()),
        contextlib.redirect_stdout(io.StringIO()),
    ):
        try:
            config = tfds.download.DownloadConfig(try_download_gcs=False)
            builder.download_and_prepare(download_config=config)
        finally:
            watch.stopped.set()
            for one in downloaders:
                one._executor.shutdown(cancel_futures=True)


class _Watch:
    """Opens URLs in daemon threads, which can be left behind even inside a DNS look-up."""

    def __init__(self, open_url: Callable[..., Any]) -> None:
        self.stopped = threading.Event()
        self._open_url = open_url
        self._last_data: float | None = None
        self._failure: str | None = None  # of any one file, which ends the wait for all

    @contextlib.contextmanager
    def open(self, url: str, **options: Any) -> Iterator[tuple[Any, Iterator[bytes]]]:
        """Gives the response and its blocks, as TFDS's own `_open_url` does."""
        items: queue.Queue[Any] = queue.Queue(maxsize=16)
        threading.Thread(target=self._fetch, args=(url, options, items), daemon=True).start()
        response = self._take(url, items)
        yield response, iter(lambda: self._take(url, items), None)

    def _take(self, url: str, items: "queue.Queue[Any]") -> Any:
        start = time.monotonic()
        while not self._failure and not self.stopped.is_set():
            with contextlib.suppress(queue.Empty):
                return items.get(timeout=_POLL_SECONDS)
            limit = STALL_SECONDS if self._last_data else FIRST_BYTES_SECONDS
            if time.monotonic() - max(start, self._last_data or start) > limit:
                self._failure = f"{_host(url)} sent nothing for {limit:g} seconds"
        raise ConnectionError(self._failure or "stopped")

    def _fetch(self, url: str, options: dict[str, Any], items: "queue.Queue[Any]") -> None:
        try:
            with self._open_url(url, timeout=STALL_SECONDS, **options) as (response, chunks):
                if hasattr(response, "iter_content"):
                    chunks = response.iter_content(_READ_BYTES)
                for item in itertools.chain([response], self._blocks(chunks), [None]):
                    if not self._put(items, item):
                        return
        except Exception as error:
            self._failure = self._failure or f"{_host(url)}: {_root_cause(error)}"

    def _blocks(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        block = bytearray()
        for chunk in chunks:
            self._last_data = time.monotonic()
            block += chunk
            if len(block) >= _BLOCK_BYTES:
                yield bytes(block)
                block.clear()
        yield bytes(block)

    def _put(self, items: "queue.Queue[Any]", item: Any) -> bool:
        while not self.stopped.is_set():
            with contextlib.suppress(queue.Full):
                items.put(item, timeout=_POLL_SECONDS)
                return True
        return False


def _host(url: str) -> str:
    return urllib.parse.urlsplit(url).netloc


def _root_cause(error: BaseException) -> str:
    while (cause := error.__cause__ or error.__context__) is not None:
        error = cause
    return str(getattr(error, "strerror", None) or error)
