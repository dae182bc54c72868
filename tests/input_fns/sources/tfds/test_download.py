"""TFDS's own mnist builder, pointed at a server on loopback."""

import gzip
import socket
import threading
import time

import numpy as np
import pytest
from tensorflow_datasets.core.download import downloader
from tensorflow_datasets.core.utils import gcs_utils
from tensorflow_datasets.image_classification import mnist

from input_fns.errors import DataError, DownloadError
from input_fns.sources.tfds import download
from tests.input_fns.sources.images.pictures import IMAGES, noise
from tests.input_fns.sources.images.test_idx import idx
from tests.input_fns.sources.tfds.sets import opened, read

PIXELS = noise(20, 28, 28)
LABELS = np.arange(20) % 10


def content(request):
    return gzip.compress(idx(PIXELS if "images" in request.path else LABELS))


def whole(request):
    request.begin(len(content(request)))
    request.wfile.write(content(request))


def slow(request):
    data = content(request)
    request.begin(len(data))
    for start in range(0, len(data), 2048):
        request.wfile.write(data[start : start + 2048])
        time.sleep(0.3)


def silent(request):
    request.hang()


def only_headers(request):
    request.begin(10_000)
    request.hang()


def stalls(request):
    request.begin(100_000)
    request.wfile.write(bytes(5000))
    request.hang()


def hangs_up(request):
    request.begin(100_000)
    request.wfile.write(bytes(5000))


def login_page(request):
    request.begin(7)
    request.wfile.write(b"<html/>")


def one_missing(request):
    if "t10k-labels" in request.path:
        request.send_error(404)
    request.hang()


@pytest.fixture
def mnist_from(serve, monkeypatch):
    monkeypatch.setattr(mnist, "_TRAIN_EXAMPLES", 20)
    monkeypatch.setattr(mnist, "_TEST_EXAMPLES", 20)
    return lambda answer: monkeypatch.setattr(mnist.MNIST, "URL", serve(answer))


def assert_is_our_mnist(source):
    layout, inputs, labels = read(source, IMAGES)
    assert (source.name, layout.inputs[0].shape) == ("mnist", (28, 28, 1))
    found = zip((image.tobytes() for image in inputs["image"]), labels, strict=True)
    assert sorted(found) == sorted(zip(map(bytes, PIXELS), map(str, LABELS), strict=True))


@pytest.mark.both_versions
def test_a_set_is_downloaded_quietly_and_then_loads_with_no_network(
    tmp_path, mnist_from, lookups, monkeypatch, capfd
):
    asked_google = []
    monkeypatch.setattr(gcs_utils, "exists", asked_google.append)
    monkeypatch.setattr(gcs_utils, "_is_gcs_disabled", False)
    mnist_from(whole)
    assert_is_our_mnist(opened(tmp_path, "mnist", IMAGES))
    assert set(lookups) == {"127.0.0.1"}
    lookups.clear()
    assert_is_our_mnist(opened(tmp_path, "mnist", IMAGES, "test"))
    assert (lookups, asked_google) == ([], [])
    assert capfd.readouterr() == ("", "")


def test_a_slow_download_is_not_cut_off(tmp_path, mnist_from, monkeypatch):
    monkeypatch.setattr(download, "FIRST_BYTES_SECONDS", 1.5)  # the files take 2.4 seconds
    mnist_from(slow)
    assert_is_our_mnist(opened(tmp_path, "mnist", IMAGES))


def test_a_passing_server_error_is_retried(tmp_path, mnist_from):
    failed = set()

    def fails_once(request):
        if request.path in failed:
            return whole(request)
        failed.add(request.path)
        return request.send_error(503)

    mnist_from(fails_once)
    assert_is_our_mnist(opened(tmp_path, "mnist", IMAGES))


@pytest.mark.parametrize("answer", [silent, only_headers, stalls])
def test_a_server_that_hangs_is_given_up_on(tmp_path, mnist_from, monkeypatch, answer):
    monkeypatch.setattr(download, "FIRST_BYTES_SECONDS", 0.2)
    monkeypatch.setattr(download, "STALL_SECONDS", 0.5 if answer is stalls else 60)
    mnist_from(answer)
    with pytest.raises(
        DownloadError, match=r"download failed \(127\.0\.0\.1.*(sent nothing|timed out)"
    ):
        opened(tmp_path, "mnist", IMAGES)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [(one_missing, "404"), (hangs_up, "IncompleteRead"), (login_page, "cannot be prepared")],
)
def test_a_failure_leaves_nothing_in_the_way(tmp_path, mnist_from, answer, cause):
    before = set(threading.enumerate()), downloader._open_url, downloader.MAX_RETRIES
    mnist_from(answer)
    with pytest.raises(DownloadError, match=cause):
        opened(tmp_path, "mnist", IMAGES)
    assert (downloader._open_url, downloader.MAX_RETRIES) == before[1:]
    if answer is not login_page:  # extraction has idle threads of its own
        assert all(thread.daemon for thread in set(threading.enumerate()) - before[0])
    mnist_from(whole)
    assert_is_our_mnist(opened(tmp_path, "mnist", IMAGES))


def test_a_closed_port_is_unavailable(tmp_path, serve, monkeypatch):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        monkeypatch.setattr(mnist.MNIST, "URL", f"http://127.0.0.1:{reserved.getsockname()[1]}/")
        with pytest.raises(DownloadError, match="Connection refused"):
            opened(tmp_path, "mnist", IMAGES)


def test_a_name_look_up_that_hangs_is_given_up_on(tmp_path, mnist_from, monkeypatch):
    over = threading.Event()
    mnist_from(whole)
    monkeypatch.setattr(download, "FIRST_BYTES_SECONDS", 0.2)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args: over.wait() and [])
    with pytest.raises(DownloadError, match="sent nothing"):
        opened(tmp_path, "mnist", IMAGES)
    over.set()


def test_offline_no_download_is_tried(tmp_path, mnist_from, monkeypatch, lookups):
    mnist_from(whole)
    monkeypatch.setenv("ZOO_OFFLINE", "1")
    with pytest.raises(DownloadError, match=f"tfds:mnist is not in {tmp_path}, and ZOO_OFFLINE"):
        opened(tmp_path, "mnist", IMAGES)
    assert lookups == []


def test_a_version_that_never_existed_is_not_downloaded(tmp_path, mnist_from, lookups):
    mnist_from(whole)
    with pytest.raises(DataError, match=r"9\.9\.9"):
        opened(tmp_path, "mnist:9.9.9", IMAGES)
    assert lookups == []
