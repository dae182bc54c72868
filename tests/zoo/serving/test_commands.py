"""zoo.export, zoo.predict and zoo.serve, as a user runs them."""

import csv
import json
import os
import shlex
import shutil
import signal
import socket
import sys

import pytest
import tensorflow as tf

from benchmarks import serve_load
from input_fns.sources.tables import limits
from tests import commands, made_up
from tests.commands import refusal, zoo
from zoo.exports import publishing, warmup
from zoo.serving import output
from zoo.storage import versions

pytestmark = pytest.mark.xdist_group("served")


def test_an_export_prints_its_curl_line_and_carries_no_training_cell(run, tmp_path):
    base = tmp_path / "my $models; too"
    (base / "9").mkdir(parents=True)
    result = zoo("export", model_dir=run, export_dir=base)
    assert result.out == f"{base}/10\n"
    body = f"@{base}/10/{versions.EXAMPLE_REQUEST}"
    url = "http://127.0.0.1:8501/v1/models/model:predict"
    assert shlex.split(result.err.splitlines()[-1]) == ["curl", "-d", body, url]
    assert "confidential" in (run / "config.json").read_text()
    files = [path for path in base.rglob("*") if path.is_file()]
    assert not [path for path in files if b"confidential" in path.read_bytes()]
    assert "name the folder that holds it" in refusal(
        "export", model_dir=run, export_dir=base / "10"
    )


def test_a_path_that_tensorflow_would_take_for_a_glob_is_named(run, tmp_path):
    odd = shutil.copytree(run / "export", tmp_path / "export [copy]")
    assert "another name" in refusal("export", model_dir=run, export_dir=odd)
    assert "another name" in refusal("predict", model_dir=odd, data="-")


def test_an_export_that_fails_at_its_last_file_leaves_nothing(run, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(warmup, "write", full)
    assert "No space" in refusal("export", model_dir=run, export_dir=tmp_path)
    assert not list(tmp_path.iterdir())


def test_two_exports_at_once_get_two_numbers(tmp_path, monkeypatch):
    for name in ("1/theirs", "ours/ours"):
        (tmp_path / name).mkdir(parents=True)
    listings = iter([{}, {1: "1"}])
    monkeypatch.setattr(versions, "numbered", lambda _: next(listings))
    assert publishing.publish(str(tmp_path / "ours"), str(tmp_path)) == f"{tmp_path}/2"
    assert (tmp_path / "1/theirs").exists()


def test_a_folder_of_exports_means_its_newest_whole_version(tmp_path):
    for name in ("2", "010", "11", ".unfinished-x"):
        (tmp_path / name).mkdir()
        if name != "11":
            (tmp_path / name / versions.GRAPH).touch()
    assert versions.named_by(f"{tmp_path}/") == f"{tmp_path}/010"
    assert versions.named_by(f"{tmp_path}/2/{versions.GRAPH}") == f"{tmp_path}/2"
    assert "has no assets.extra/zoo.json" in refusal("predict", model_dir=tmp_path, data="-")
    assert "name the run folder" in refusal("predict", model_dir=tmp_path, data="-", weights="raw")


def test_output_files_hold_what_stdout_gets_and_no_formula(run, tmp_path):
    ids = ["=1+1", "@SUM(A1)", "-12", 'é, "b"\nc', "+x"]
    rows = [{"ref": ref, **row} for ref, row in zip(ids, made_up.table(5), strict=True)]
    flags = {"model_dir": run / "export", "data": made_up.write_json_lines(tmp_path / "in", rows)}
    printed = zoo("predict", **flags)
    for name in ("out.jsonl", "out.CSV"):
        assert zoo("predict", **flags, output=tmp_path / name).out == ""
    assert (tmp_path / "out.jsonl").read_text() == printed.out
    with open(tmp_path / "out.CSV", newline="", encoding="utf-8") as file:
        header, *written = csv.reader(file)
    assert header == ["id", "label", "probabilities.=low()", "probabilities.high"]
    assert [row[0] for row in written] == ["'=1+1", "'@SUM(A1)", "-12", ids[3], "'+x"]
    for row, prediction in zip(written, printed.json_lines(), strict=True):
        assert row[1] == prediction["label"].replace("=", "'=")
        assert list(map(float, row[2:])) == list(prediction["probabilities"].values())


def test_a_csv_has_a_column_for_an_id_that_comes_late(tmp_path):
    output.write(str(tmp_path / "out.csv"), [[{"label": "a"}], [{"id": "x", "label": "b"}]])
    assert (tmp_path / "out.csv").read_text() == '"id","label"\n"","a"\n"x","b"\n'


def test_a_late_bad_row_stops_a_stream_part_way_and_spares_the_old_file(run, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 4096)
    data = made_up.write_json_lines(tmp_path / "in.jsonl", made_up.table(200))
    data.write_text(data.read_text() + "{cut\n")
    streamed = commands.attempt("predict", model_dir=run, data=data)
    assert streamed.status == 1
    assert 0 < len(streamed.json_lines()) <= 200
    (tmp_path / "out.csv").write_text("old")
    assert "line 201" in refusal("predict", model_dir=run, data=data, output=tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "old"
    assert sorted(os.listdir(tmp_path)) == ["in.jsonl", "out.csv"]


def test_output_never_replaces_the_input(run, tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    data = made_up.write_rows(tmp_path / "data" / "in.csv", made_up.table(3))
    before = data.read_bytes()
    (tmp_path / "link.csv").symlink_to(data)
    flags = {"model_dir": run / "export"}
    with open(data) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        for spec in (data, data.parent, f"{data.parent}/*.csv", "-"):
            assert "be lost" in refusal("predict", **flags, data=spec, output=tmp_path / "link.csv")
    assert data.read_bytes() == before
    assert ".jsonl or .csv" in refusal("predict", **flags, data=data, output=tmp_path / "out.xlsx")
    assert "no folder" in refusal("predict", **flags, data=data, output=tmp_path / "dat/out.csv")


def test_output_works_on_a_file_system_that_is_not_local():
    assert output.write("ram://predictions.jsonl", [[{"label": "é"}]]) == 1
    assert json.loads(tf.io.gfile.GFile("ram://predictions.jsonl").read()) == {"label": "é"}


def test_serve_names_a_taken_port_and_a_missing_extra(run, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port} is taken" in refusal("serve", model_dir=run, port=port)
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    assert "pip install aiohttp" in refusal("serve", model_dir=run)


def test_serve_answers_many_clients_on_loopback_and_stops_at_ctrl_c(run, tmp_path):
    export = shutil.copytree(run / "export" / "1", tmp_path / "3")
    # A test runner in the background would hand on a SIGINT that is ignored.
    popen = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    process = commands.start("serve", model_dir=export, port=0, popen=popen)
    try:
        url = process.stdout.readline().strip()
        assert url.startswith("http://127.0.0.1:")
        body = (export / versions.EXAMPLE_REQUEST).read_bytes()
        result = serve_load.measure(f"{url}/versions/3:predict", body, clients=16, seconds=0.2)
        process.send_signal(signal.SIGINT)
        finished = commands.finish(process)
    finally:
        process.kill()
    assert result["requests"] >= 16
    assert result["errors"] == 0
    assert finished.status == 0
    assert finished.err.splitlines() == [
        "Serving version 3 until Ctrl-C.",
        "Try it:",
        f"  curl -d @{export}/{versions.EXAMPLE_REQUEST} {url}:predict",
    ]
