import contextlib
import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tensorflow as tf

from input_fns import scratch
from input_fns.errors import DataError
from input_fns.store import cache
from tests import damage
from tests.commands import ROOT

_BUSY = """
import sys
from input_fns import scratch
from input_fns.store import cache

def build(folder):
    with scratch.folder(sys.argv[1]):
        print(held, flush=True)
        input()

held = cache.entry("held", lambda folder: None)[0]
cache.entry("unfinished", build)
"""


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "cache").mkdir()
    return tmp_path / "cache"


def fill(folder):
    Path(folder, "data").write_bytes(b"x" * 100_000)
    return {"rows": 12345}


def used(key, build=fill):
    with cache.in_use():
        folder, facts = cache.entry(key, build)
        assert (Path(folder, "data").read_bytes(), facts) == (b"x" * 100_000, {"rows": 12345})
    return Path(folder)


def miscount(path):
    path.write_bytes(path.read_bytes().replace(b"12345", b"12344").replace(b"xx", b"xy", 1))


@pytest.mark.parametrize("name", ["data", "manifest.json"])
@pytest.mark.parametrize(
    "harm", [miscount, damage.cut, damage.empty, damage.remove, damage.make_a_list]
)
def test_a_damaged_entry_is_made_again_once(root, name, harm):
    harm(used("a") / name)
    assert [used("a")] == [used("a", build=None)] == list(root.iterdir())


def test_the_entries_that_were_used_longest_ago_go_first(root, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE_GB", "0.00035")
    folders = {key: used(key) for key in "abc"}
    for age, folder in enumerate(folders.values()):
        os.utime(folder, (age, age))
    assert {used("a"), used("d"), folders["c"]} == set(root.iterdir())


def test_data_over_the_limit_stays_for_as_long_as_it_is_in_use(root, monkeypatch):
    monkeypatch.setenv("ZOO_CACHE_GB", "0")
    with cache.in_use():
        folder, _ = cache.entry("large", fill)
        assert not used("other").exists()
        assert os.path.exists(folder)
    assert not list(root.iterdir())


def test_older_releases_leavings_go_and_a_users_files_never_do(root, monkeypatch):
    older = json.dumps({"facts": None, "warnings": [], "sizes": {"0.hash": 9}})
    ours = {f"{'a' * 32}/manifest.json": older, "unfinished-k3_x9qzt/stream": ""}
    theirs = {
        f"{'b' * 32}/manifest.json": '{"sizes": {"logo": 64}}',
        f"{'c' * 32}/notes.txt": "",
        "unfinished-projects/notes.txt": "",
        "photos/manifest.json": older,
    }
    for name, text in (ours | theirs).items():
        (root / name).parent.mkdir(0o700)
        (root / name).write_text(text)
        os.utime((root / name).parent, (0, 0))
    (root / ("d" * 32)).symlink_to(root / "photos")
    monkeypatch.setenv("ZOO_CACHE_GB", "0")
    used("a")
    assert {path.name for path in root.iterdir()} == {"d" * 32, *map(os.path.dirname, theirs)}
    assert all((root / name).exists() for name in theirs)


def test_what_another_process_uses_stays_until_it_is_killed(root, tmp_path, monkeypatch):
    temporary = tmp_path / "temporary"
    temporary.mkdir()
    monkeypatch.setenv("ZOO_CACHE_GB", "0")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", _BUSY, temporary], cwd=ROOT, **pipes) as other:
        held = Path(other.stdout.readline().strip())
        before = {*root.rglob("*"), *temporary.rglob("*")}
        used("a"), scratch.sweep(str(temporary))
        after = {*root.rglob("*"), *temporary.rglob("*")}
        other.kill()
    assert held in before and after == before
    used("a"), scratch.sweep(str(temporary))
    assert not [*root.iterdir(), *temporary.iterdir()]


def test_of_two_builders_of_one_entry_the_slower_takes_the_others(root):
    assert [used("a", lambda folder: used("a") and fill(folder))] == list(root.iterdir())


def test_a_cache_that_is_deleted_during_a_build_gets_no_half_entry(root):
    def build(folder):
        shutil.rmtree(root)
        os.makedirs(folder)

    with pytest.raises(DataError, match="cache was deleted"):
        used("a", build)
    assert not list(root.iterdir())


@pytest.mark.parametrize("build", [fill, lambda to: tf.io.write_file(f"{to}/data", "x" * 100_000)])
def test_a_full_disk_gets_one_line_and_no_entry(root, build):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with contextlib.ExitStack() as stack, pytest.raises(DataError, match="free some space"):
        stack.callback(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
        used("a", build)
    assert not list(root.iterdir())


@pytest.mark.parametrize("limit", ["10GB", "-1", "nan"])
def test_a_limit_that_is_no_number_of_gigabytes_is_named(monkeypatch, limit):
    monkeypatch.setenv("ZOO_CACHE_GB", limit)
    with pytest.raises(DataError, match="ZOO_CACHE_GB"):
        used("a")
