import hashlib
import http.server
import json
import shutil
import threading

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

from input_fns import DataError
from tests import checkpoints
from tests.checkpoints import PIECES, fitted_pieces


@pytest.fixture
def folder(tmp_path):
    return checkpoints.made_up(tmp_path / "model")


def load(source, tmp_path):
    return fitted_pieces(tmp_path / "schema", pretrained=str(source))


def refusal(source, tmp_path):
    with pytest.raises(DataError) as raised:
        load(source, tmp_path)
    assert str(raised.value).startswith(f"pretrained={source}: ")
    assert "\n" not in str(raised.value)
    return str(raised.value)


def ids(pieces, text):
    return pieces.tables()["wordpiece"].pieces(tf.constant([text])).to_list()[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float16, tf.bfloat16.as_numpy_dtype])
def test_half_precision_is_read(folder, tmp_path, dtype):
    weights = {name: value.astype(dtype) for name, value in checkpoints.made_up_weights().items()}
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    pieces = load(folder, tmp_path)
    saved = tf.train.load_checkpoint(pieces.path(pieces.fitted.weights))
    name = "bert.embeddings.LayerNorm.gamma"
    np.testing.assert_array_equal(saved.get_tensor(name), weights[name].astype(np.float32))
    assert pieces.fitted.wordpiece.max_length == 24


@pytest.mark.parametrize("form", ["windows", "tokenizer.json", "repeats"])
def test_a_vocabulary_gives_the_same_ids_however_it_was_saved(folder, tmp_path, form):
    if form == "windows":
        (folder / "vocab.txt").write_bytes("\r\n".join(PIECES).encode("utf-8-sig"))
    elif form == "repeats":
        (folder / "vocab.txt").write_text("\n".join([*PIECES, "", "z", "\u2028"]))
    else:
        (folder / "vocab.txt").unlink()
        model = {"type": "WordPiece", "vocab": {piece: n for n, piece in enumerate(PIECES)}}
        (folder / "tokenizer.json").write_text(json.dumps({"model": model}))
    assert ids(load(folder, tmp_path), "Áb") == [PIECES.index("a"), PIECES.index("##b")]


def test_case_is_kept_if_the_settings_say_so_or_else_if_the_vocabulary_has_capitals(
    folder, tmp_path
):
    (folder / "vocab.txt").write_text("\n".join([*PIECES, "A"]))
    assert ids(load(folder, tmp_path / "1"), "A") == [len(PIECES)]
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": true}')
    assert ids(load(folder, tmp_path / "2"), "A") == [PIECES.index("a")]


@pytest.mark.parametrize(
    "config, cause",
    [
        ({"model_type": "electra"}, "its architecture is electra"),
        ({"tokenizer_class": "BertJapaneseTokenizer"}, "its tokenizer is BertJapanese"),
        ({"vocab_size": 9}, "more pieces"),
    ],
)
def test_a_config_that_the_tokenizer_cannot_follow_is_refused(tmp_path, config, cause):
    assert cause in refusal(checkpoints.made_up(tmp_path / "model", **config), tmp_path)


def test_sharded_weights_are_the_same_as_whole_ones(folder, tmp_path):
    weights = checkpoints.made_up_weights()
    files = {name: f"model-{index % 2}.safetensors" for index, name in enumerate(weights)}
    (folder / "model.safetensors").unlink()
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    for file in set(files.values()):
        part = {name: weights[name] for name in weights if files[name] == file}
        safetensors.numpy.save_file(part, folder / file)
    pieces = load(folder, tmp_path)
    for name, values in weights.items():
        saved = tf.train.load_variable(pieces.path(pieces.fitted.weights), name)
        np.testing.assert_array_equal(saved, values)
    (folder / "model-1.safetensors").unlink()
    assert "has no model-1.safetensors" in refusal(folder, tmp_path)


@pytest.mark.parametrize(
    "name, content, cause",
    [
        ("config.json", None, "has no config.json"),
        ("config.json", "<html>", "not a JSON object"),
        ("vocab.txt", None, "has no vocab.txt"),
        ("vocab.txt", "a\nb\n", "lacks [PAD]"),
        ("model.safetensors", None, "has no model.safetensors"),
        ("model.safetensors", "version 1\noid sha256:0\n", "Git LFS pointer"),
        ("tokenizer.json", '{"model": {"type": "WordLevel"}}', "its tokenizer is WordLevel"),
        ("tokenizer.json", '{"model": {"type": "BPE"}}', "are damaged"),
        ("added_tokens.json", '{"<url>": 57}', "adds '<url>'"),
        ("tokenizer.json", '{"added_tokens": [{"content": "<url>"}]}', "adds '<url>'"),
        ("tokenizer_config.json", '{"tokenizer_class": "BertJapaneseTokenizer"}', "Japanese"),
    ],
)
def test_a_missing_or_damaged_file_is_named(folder, tmp_path, name, content, cause):
    (folder / name).unlink() if content is None else (folder / name).write_text(content)
    assert cause in refusal(folder, tmp_path)


def test_a_slip_in_a_name_gets_the_nearest_folder_or_model(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert refusal("modle", tmp_path).endswith("did you mean model?")
    assert refusal("google/dinov2-smal", tmp_path).endswith("did you mean facebook/dinov2-small?")
    assert f"did you mean {folder}?" in refusal(tmp_path / "modle", tmp_path)
    assert "is a file" in refusal(folder / "config.json", tmp_path)


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    """A Hub on this machine, which holds `folder` as made/up."""
    from huggingface_hub import constants

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            server.requests += 1
            model, _, rest = self.path.partition("/resolve/")
            revision, _, name = rest.partition("/")
            commit = server.commits.get(revision, revision)
            path = folder.with_name("older") / name if commit == "1" * 40 else folder / name
            is_there = model == "/made/up" and len(commit) == 40 and path.exists()
            content = path.read_bytes() if is_there else b""
            self.send_response(server.failures.get(name, 200 if is_there else 404))
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", hashlib.sha1(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.failures, server.commits = 0, {}, {"main": "0" * 40, "v1": "1" * 40}
    address = f"http://127.0.0.1:{server.server_port}"
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def test_offline_only_the_cache_is_asked(hub, folder, tmp_path, monkeypatch):
    assert "unset ZOO_OFFLINE, or run `hf download made/up" in refusal("made/up", tmp_path)
    assert hub.requests == 0
    with monkeypatch.context() as online:
        online.delenv("ZOO_OFFLINE")
        downloaded = load("made/up", tmp_path)
    shutil.rmtree(folder)
    hub.requests = 0
    assert load("made/up", tmp_path).fitted == downloaded.fitted
    assert hub.requests == 0


def test_a_missing_model_and_a_missing_network_are_told_apart(hub, tmp_path, monkeypatch):
    monkeypatch.delenv("ZOO_OFFLINE")
    assert "has no such model" in refusal("made/other", tmp_path)
    hub.RequestHandlerClass.do_HEAD = lambda handler: None  # it hangs up
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # between the library's tries
    assert "check the network" in refusal("made/up", tmp_path)


@pytest.mark.parametrize("status", [403, 429, 503])
def test_a_failed_download_is_not_taken_for_a_missing_file(
    hub, folder, tmp_path, monkeypatch, status
):
    monkeypatch.delenv("ZOO_OFFLINE")
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    (folder / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    hub.failures["tokenizer_config.json"] = status
    assert "its tokenizer_config.json could not be downloaded" in refusal("made/up", tmp_path)
    hub.failures.clear()
    assert not load("made/up", tmp_path).fitted.wordpiece.rules.lowercase


def test_a_revision_can_be_pinned_and_is_recorded(hub, folder, tmp_path, monkeypatch):
    monkeypatch.delenv("ZOO_OFFLINE")
    older = checkpoints.made_up(folder.with_name("older"))
    (older / "vocab.txt").write_text("\n".join([*PIECES, "A"]))
    for name, commit, text in [("", "0", "a"), ("@v1", "1", "A"), ("@" + "1" * 40, "1", "A")]:
        pieces = load(f"made/up{name}", tmp_path / f"{len(name)}")
        assert pieces.pretrained.revision == commit * 40
        assert ids(pieces, "A") == [[*PIECES, "A"].index(text)]
    assert "no such model or revision" in refusal("made/up@v2", tmp_path)
