"""The manual's links lead somewhere, and its examples run as they are printed."""

import contextlib
import io
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests import commands
from tests.commands import ROOT

pytestmark = pytest.mark.assessed

README, TUTORIAL = ROOT / "README.md", ROOT / "docs" / "tutorial.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PRINTED_URL = "http://127.0.0.1:8501/v1/models/model"


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    titles = [re.sub(r"\]\(.*?\)", "", heading) for heading in headings]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    """The file and the anchor of each relative link and picture."""
    for link in re.findall(r"\]\(([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if not re.match(r"\w+:", link):
            path, _, anchor = link.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading_that_exist(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path), f"{path.name} has no #{anchor}"


def test_the_readme_links_to_every_page_and_every_picture_is_shown():
    assert set(PAGES[1:]) <= {path for path, _ in links(README)}
    linked = {path for page in PAGES for path, _ in links(page)}
    assert set((ROOT / "docs").glob("*.png")) <= linked


class Terminal:
    """Runs a page's blocks of code. `results` has the latest stdout of each command."""

    def __init__(self, stack):
        self.results = {}
        self._stack = stack
        self._url = None

    def follow(self, page):
        """A block of `text` is what the block before it prints."""
        printed = ""
        for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
            if language == "text":
                assert_shows(printed, code)
            elif language == "python":
                printed = self._python(code)
            elif "pip install" not in code:  # .ci/run installs the project
                lines = re.split(r"\n(?=\S)", code.strip())  # an indented line continues a command
                printed = "".join(self._command(shlex.split(line)) for line in lines)

    def _python(self, code):
        with contextlib.redirect_stdout(io.StringIO()) as out:
            exec(code, {})
        self.results["python"] = out.getvalue()
        return out.getvalue()

    def _command(self, words):
        if words[:2] == ["zoo", "serve"]:
            return self._serve(words[2:])
        if words[0] == "zoo":
            result = commands.zoo(*words[1:])
            self.results[words[1]] = result.out
            return result.err + result.out
        if words[0] == "curl":
            assert words[1].startswith(PRINTED_URL)
            words[1] = words[1].replace(PRINTED_URL, self._url)
        env = {**os.environ, "no_proxy": "127.0.0.1"}
        self.results[words[0]] = subprocess.check_output(words, env=env, text=True, timeout=60)
        return self.results[words[0]]

    def _serve(self, words):
        flags = dict(word.removeprefix("--").split("=") for word in words)
        server = self._stack.enter_context(commands.start("serve", port=0, **flags))
        self._stack.callback(server.kill)
        self._url = server.stdout.readline().strip()
        assert self._url.startswith("http://127.0.0.1:"), server.stderr.read()
        return self._url


def assert_shows(printed, shown):
    """Numbers may differ from one processor to another, and `...` stands for lines left out."""

    def shapes(text):
        return [re.sub(r"\d[\d.,]*(e-\d+)?", "0", line).split() for line in text.splitlines()]

    remaining = iter(shapes(printed))
    for line, shape in zip(shown.splitlines(), shapes(shown), strict=True):
        assert line == "..." or shape in remaining, f"{line!r} is not in:\n{printed}"


@pytest.fixture
def terminal(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as stack:
        yield Terminal(stack)


def assert_predicts_rents(results):
    scores = {
        name: float(value) for name, value in map(str.split, results["evaluate"].splitlines())
    }
    assert 60 < scores["mae"] < 80
    assert 0.85 < scores["coverage"] < 0.95
    small, middle, large = map(json.loads, results["predict"].splitlines())
    assert small["low"] < small["value"] < small["high"] < middle["value"] < large["low"]
    widths = [flat["high"] - flat["low"] for flat in (small, middle, large)]
    assert max(widths) == widths[-1]


def test_the_readmes_examples_run_as_printed(terminal):
    terminal.follow(README)
    assert_predicts_rents(terminal.results)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl on PATH")
@pytest.mark.slow
def test_the_tutorial_runs_as_printed_and_shows_what_it_prints(terminal):
    terminal.follow(TUTORIAL)
    results = terminal.results
    assert_predicts_rents(results)
    assert "The doctor found nothing wrong" in Path("runs/rent/report.html").read_text("utf-8")
    first = json.loads(results["predict"].splitlines()[0])
    assert json.loads(results["curl"]) == {"predictions": [commands.approximately(first)]}
    assert float(results["python"].splitlines()[0]) > 0.8


def test_the_shipped_flats_are_what_their_script_makes(tmp_path):
    runpy.run_path(str(ROOT / "examples" / "make_flats.py"))["main"](tmp_path)
    for name in ("flats.csv", "flats_test.csv"):
        assert (tmp_path / name).read_text() == (ROOT / "examples" / name).read_text()
