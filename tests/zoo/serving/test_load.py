"""The server under many requests, large ones, and a change of version."""

import base64
import concurrent.futures
import contextlib
import io
import json
import shutil
import threading
import time

import numpy as np
import pytest
from PIL import Image

import zoo as library
from input_fns.features import raw_cells
from input_fns.sources.source import Column
from input_fns.sources.tables import rewrites
from tests import commands, made_up
from tests.commands import approximately, zoo
from tests.http_server import URL, serving
from zoo.serving import batching, reloading, rest
from zoo.storage import versions

pytestmark = pytest.mark.xdist_group("served")

ROWS = [
    {**row, "ref": "r", "seen": f"{1 + n % 28} March 2024", "box": {"sides": [n % 3, 2]}}
    for n, row in enumerate(made_up.table(150, seed=1))
]


def raw(*rows):
    return {"signature_name": "raw", "instances": rows}


def labelled(response):
    assert response.status == 200, response.text
    return [
        {
            "label": one["label"],
            "probabilities": dict(zip(one["classes"], one["probabilities"], strict=True)),
        }
        for one in response.json["predictions"]
    ]


@pytest.fixture(scope="module")
def expected(run):
    return [{k: v for k, v in one.items() if k != "id"} for one in library.load(run).predict(ROWS)]


@pytest.fixture(scope="module")
def client(run):
    with serving(
        run / "export" / "1", max_rows=150, max_padded_size=15_000, max_queue=32
    ) as client:
        yield client


@contextlib.contextmanager
def watched(client, holds=lambda inputs: False):
    """Yields the rows of each run of the model. Those for which it `holds` wait until the end."""
    servable, sizes, may_go = client.served.servable, [], threading.Event()
    call = servable.call

    def watching(signature, inputs):
        sizes.append(len(next(iter(inputs.values()))))
        if holds(inputs):
            may_go.wait(60)
        return call(signature, inputs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(servable, "call", watching)
        try:
            yield sizes
        finally:
            may_go.set()


def wait_until(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_files_own_rows_are_answered_as_zoo_predict_answers_them(client, expected):
    with watched(client) as sizes:
        assert labelled(client.post(raw(*ROWS))) == approximately(expected)
    assert sizes == [64, 64, 22]


def test_a_json_number_keeps_its_value_where_training_had_decimal_commas():
    given = rest.as_cells({"inputs": {"x": [1.234]}}, {"x": {"column": "x", "kind": "number"}})
    rules = rewrites.of_numbers(Column("x", "number"), ",")
    assert raw_cells.numbers(given["inputs"]["x"], rules).numpy() == np.float32([1.234])


def test_null_is_a_missing_value_in_either_signature(client, run):
    (example,) = json.loads((run / "export/1" / versions.EXAMPLE_REQUEST).read_text())["instances"]
    blank = dict.fromkeys(["size", "weight (kg)", "colour", "seen", "box.sides"])
    expected = approximately(library.load(run).predict([blank]))
    assert labelled(client.post({"instances": [dict.fromkeys(example)]})) == expected
    assert labelled(client.post(raw(blank))) == expected


def test_past_the_queues_limit_requests_get_503_and_the_status_is_still_answered(client):
    with concurrent.futures.ThreadPoolExecutor(40) as pool, watched(client, lambda _: True):
        waiting = [pool.submit(client.post, raw(row)) for row in ROWS[:40]]
        wait_until(lambda: sum(one.done() for one in waiting) == 8)
        assert client.open(URL).status == client.open(f"{URL}/metadata").status == 200
    answers = [one.result() for one in waiting]
    assert sorted(one.status for one in answers) == [200] * 32 + [503] * 8
    assert all("--max_queue" in one.json["error"] for one in answers if one.status == 503)


@pytest.mark.parametrize("has_bad_one", [False, True])
def test_waiting_requests_run_together_and_a_bad_one_fails_alone(
    client, expected, has_bad_one, monkeypatch
):
    queued, outputs = [], batching.Scheduler.outputs
    monkeypatch.setattr(batching.Scheduler, "outputs", lambda *a: queued.append(a) or outputs(*a))
    bodies = [raw(*ROWS[n : 2 * n]) for n in range(1, 9)]
    bodies += [raw({**ROWS[0], "seen": "01/02/2024"})] * has_bad_one
    with (
        watched(client) as sizes,
        concurrent.futures.ThreadPoolExecutor(10) as pool,
        watched(client, bool) as held,
    ):
        pool.submit(client.post, raw(ROWS[0]))
        wait_until(lambda: held)
        waiting = [pool.submit(client.post, body) for body in bodies]
        wait_until(lambda: len(queued) == 1 + len(bodies))
    for n, answer in enumerate(waiting[:8], start=1):
        assert labelled(answer.result()) == approximately(expected[n : 2 * n])
    if has_bad_one:
        assert "01/02/2024 can be read in two ways" in waiting[8].result().json["error"]
    else:
        assert sizes == [1, 36]


def test_slow_requests_hold_up_no_others_and_stop_when_their_client_goes(client, expected):
    with watched(client) as sizes:
        with watched(client, lambda inputs: len(inputs["size"]) > 1) as held:
            with contextlib.closing(client.connect()) as connection:
                connection.request("POST", f"{URL}:predict", json.dumps(raw(*ROWS)))
                wait_until(lambda: held)
            assert labelled(client.post(raw(ROWS[0]))) == approximately(expected[:1])
        assert len(labelled(client.post(raw(*ROWS[:65])))) == 65
    assert sizes == [1, 64, 64, 1]


@pytest.mark.parametrize(
    ("body", "path", "flag"),
    [
        (raw(*ROWS, ROWS[0]), ":predict", "max_rows"),
        (raw({**ROWS[0], "colour": "x" * 100_001}), ":predict", "max_length"),
        (raw({**ROWS[0], "colour": "x" * 2000}, *ROWS[:9]), ":predict", "max_padded_size"),
        (
            {
                "signature_name": "classification",
                "context": {"a": "x" * 2000},
                "examples": [{}] * 10,
            },
            ":classify",
            "max_padded_size",
        ),
        (
            {
                "signature_name": "classification",
                "context": {"a" * 200_000: 1},
                "examples": [{}] * 99,
            },
            ":classify",
            "max_body_mib",
        ),
    ],
    ids=["rows", "length", "padding", "context", "names"],
)
def test_too_much_work_is_refused_before_the_model_runs(client, body, path, flag):
    with watched(client) as sizes:
        response = client.post(body, path)
    assert (response.status, sizes) == (413, [])
    assert f"--{flag}" in response.json["error"]


def test_small_files_of_huge_images_are_refused(tmp_path):
    zoo("train", model="mnist_cnn", hparams_set="tiny", train_steps=1, model_dir=tmp_path)
    Image.new("1", (1500, 1000)).save(file := io.BytesIO(), "PNG")
    image = {"b64": base64.b64encode(file.getvalue()).decode()}
    with serving(tmp_path / "export" / "1", max_megapixels=2) as client:
        assert client.post({"instances": [image]}).status == 200
        assert "--max_megapixels" in client.post({"instances": [image] * 2}).json["error"]
        example = rest.as_example({"image_bytes": image}).SerializeToString()
        body = {
            "signature_name": "classification",
            "inputs": [{"b64": base64.b64encode(example).decode()}] * 2,
        }
        assert "--max_megapixels" in client.post(body).json["error"]


def test_parts_of_a_request_are_padded_as_one_answer_would_be():
    parts = [np.array([[b"a"]], object), np.array([[b"b", b"c"], [b"d", b""]], object)]
    assert batching._joined(parts).tolist() == [[b"a", b""], [b"b", b"c"], [b"d", b""]]


def test_a_new_version_is_taken_up_and_a_damaged_one_is_not_and_no_request_fails(
    run, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(reloading, "POLL_SECONDS", 0.02)
    first = shutil.copytree(run / "export" / "1", tmp_path / "1")
    statuses, is_over = [], threading.Event()

    def ask(client):
        while not is_over.wait(0.005):
            statuses.append(client.post(raw(ROWS[0])).status)

    def version(client):
        return client.open(URL).json["model_version_status"][0]["version"]

    seen = reloading.newest_in(str(tmp_path))
    with (
        serving(first) as client,
        client.served.following(str(tmp_path), seen),
        concurrent.futures.ThreadPoolExecutor(2) as pool,
    ):
        asking = [pool.submit(ask, client) for _ in range(2)]
        try:
            shutil.copytree(first, tmp_path / "2", ignore=shutil.ignore_patterns("*.data-*"))
            wait_until(lambda: "still serving version 1" in caplog.text)
            shutil.copytree(first, tmp_path / "2", dirs_exist_ok=True)
            wait_until(lambda: version(client) == "2")
            assert client.post(raw(ROWS[0]), "/versions/1:predict").status == 404
            shutil.rmtree(tmp_path / "2")
            wait_until(lambda: version(client) == "1")
        finally:
            is_over.set()
    assert not any(one.exception() for one in asking)
    assert set(statuses) == {200}


@pytest.mark.slow
def test_the_command_follows_a_run_folder(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    with commands.start("serve", model_dir=copy, port=0) as process:
        try:
            assert process.stdout.readline()
            zoo("export", model_dir=copy)
            assert "Serving version 2.\n" in process.stderr
        finally:
            process.kill()
