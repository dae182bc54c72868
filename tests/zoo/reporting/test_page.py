import base64
import io
import json
import math
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hooks import journal
from tests.hooks.tiny import Tiny
from tests.zoo.reporting.browser import chromium
from zoo.base.errors import ZooError
from zoo.reporting import write_report

LABELS = ["<b id=x>&amp;", r"$\frac{$", "猫🐈", '"><i id=x>', "long" * 500]
TEXT = "</dd><script>console.log(1)</script>\nsecond line"
COMMAND = ["python", "-m", "zoo.train", "--data=my files/it's $(here).csv"]


def write_run(folder, labels=None, finished=True):
    """What the run loop leaves beside the hooks' files; its figures are made up."""
    config = {
        "model": "dnn_classifier",
        "hparams": {"hidden": [16, 16], "train_only": "<u id=x>"},
        "seed": 3,
        "data": {"name": "<s id=x>.csv", "source": "."},
        "format_version": 2,
        "schema": {
            "layout": {},
            "target": {"name": "classes", "fitted": None},
            "labels": labels,
            "examples": 512,
        },
        "versions": {"tensorflow": "2.22.0"},
        "command": COMMAND,
    }
    (folder / "config.json").write_text(json.dumps(config))
    if labels is None:
        return
    counts = np.eye(len(labels), dtype=int) * 9
    counts[1, 2] = 4
    entry = {"step": 30, "loss": 0.4, "accuracy": 0.875, "macro_f1": 0.8, "examples": 49}
    scores = {"precision": 0.5, "recall": 0.25, "f1": 0.333, "support": 9}
    best = {
        **entry,
        "per_class": dict.fromkeys(labels, scores),
        "confusion_matrix": {"labels": labels, "counts": counts.tolist()},
    }
    evaluations = [{**entry, "step": 10, "loss": math.nan}, {**entry, "step": 20, "loss": None}]
    metrics = {"best_metric": "accuracy", "best": best, "evaluations": [*evaluations, entry]}
    (folder / "metrics.json").write_text(json.dumps(metrics))
    if finished:
        Image.new("L", (28, 20)).save(png := io.BytesIO(), "PNG")
        mistake = {"label": labels[1], "predicted": labels[2], "probability": 0.9}
        mistakes = [
            {**mistake, "inputs": {labels[0]: TEXT, "file": "caf\udce9"}, "image_png": None},
            {**mistake, "inputs": {}, "image_png": base64.b64encode(png.getvalue()).decode()},
        ]
        (folder / "mistakes.json").write_text(json.dumps(mistakes))


@pytest.fixture(autouse=True)
def blank_charts():
    """Here they are drawn."""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    tiny = Tiny(tmp_path_factory.mktemp("run"), clip=1e-3, records=True)
    tiny.train(50, tiny.monitors().hooks)
    write_run(tiny.model_dir, LABELS)
    return Path(write_report(tiny.model_dir))


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("needs chromium on PATH")
    with chromium(program, tmp_path_factory.mktemp("profile")) as opened:
        yield opened


def texts(tab, selector):
    return tab.evaluate(f"[...document.querySelectorAll({selector!r})].map(e => e.textContent)")


def test_the_browser_notices_errors_and_requests(tab, tmp_path):
    page = tmp_path / "faulty.html"
    page.write_text("<img src=absent.png><script>undefined.x</script>")
    complaints, requests = tab.open(page)
    assert complaints
    assert requests == [(tmp_path / "absent.png").as_uri()]


def test_the_page_opens_with_no_error_and_no_request(tab, report):
    assert tab.open(report) == ([], [])
    widths = tab.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) > 6
    assert all(widths)
    assert 28 in widths


def test_findings_come_first_and_every_section_is_there(tab, report):
    tab.open(report)
    sections = ["Findings", "Curves", "Layers", "Classes", "Mistakes", "Settings", "Reproduce"]
    assert texts(tab, "h2") == sections
    (finding,) = journal.read(str(report.parent), journal.FINDINGS)
    assert texts(tab, ".finding code") == [finding["layer"]]
    assert finding["evidence"] in texts(tab, ".finding")[0]
    assert texts(tab, "#layers figcaption")[:3] == [
        "dense1/kernel",
        "dense2/kernel",
        "logits/kernel",
    ]
    assert texts(tab, ".tiles b")[0] == "87.50%"
    assert "Validation figures" in texts(tab, "header")[0]
    assert texts(tab, ".matrix tbody tr:nth-child(2) td") == ["0", "9", "4", "0", "0"]


def test_what_comes_from_users_stays_text(tab, report):
    tab.open(report)
    assert texts(tab, "#x, script") == []
    assert texts(tab, ".matrix tbody th")[:4] == LABELS[:4]
    assert texts(tab, "dd") == [TEXT, "caf\N{REPLACEMENT CHARACTER}"]
    assert shlex.split(texts(tab, "pre")[0]) == COMMAND


@pytest.mark.parametrize("width", [380, 1200])
def test_a_very_long_label_does_not_widen_the_page(tab, report, width):
    tab.open(report, width)
    assert tab.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.both_versions
def test_a_run_that_has_just_started_has_a_report(tmp_path):
    write_run(tmp_path)
    page = Path(write_report(tmp_path)).read_text()
    assert "not been evaluated yet" in page
    assert "nothing wrong" not in page
    assert sorted(path.name for path in tmp_path.iterdir()) == ["config.json", "report.html"]


@pytest.mark.both_versions
def test_figures_that_are_not_finite_or_half_written_are_passed_over(tmp_path):
    write_run(tmp_path)
    losses = [1.0, 0.0, 3e38, math.inf, math.nan]
    records = [
        {"kind": "train", "step": step, "loss/total": loss, "learning_rate": math.nan}
        for step, loss in enumerate(losses, 1)
    ]
    journal.write(str(tmp_path), journal.METRICS, records)
    with open(tmp_path / journal.METRICS, "a") as file:
        file.write('{"kind": "train", "st')
    page = Path(write_report(tmp_path)).read_text()
    assert "<figcaption>Loss<" in page
    assert "Learning rate" not in page


def test_a_thousand_classes_make_a_small_page_that_names_the_confusions(tmp_path):
    write_run(tmp_path, [f"class {index}" for index in range(1000)], finished=False)
    page = Path(write_report(tmp_path)).read_text()
    assert len(page) < 500_000
    assert "<td><bdi>class 1</bdi></td><td><bdi>class 2</bdi></td>" in page
    assert "class 999" in page
    assert "Mistakes" not in page


def test_a_folder_with_no_run_or_a_damaged_file_gets_one_line(tmp_path):
    with pytest.raises(ZooError, match="is not a run folder"):
        write_report(tmp_path)
    write_run(tmp_path)
    (tmp_path / "metrics.json").write_text('{"best":')
    with pytest.raises(ZooError, match=r"metrics\.json: is damaged"):
        write_report(tmp_path)


def test_perplexity_has_its_own_chart_and_counts_of_tokens_are_no_scores(tmp_path):
    write_run(tmp_path)
    best = {"step": 9, "examples": 4, "loss": 8.0, "perplexity": 2981.0, "tokens": 73760}
    metrics = {"best_metric": "perplexity", "best": best, "evaluations": [best]}
    (tmp_path / "metrics.json").write_text(json.dumps(metrics))
    page = Path(write_report(tmp_path)).read_text()
    assert "<b>2,981</b>perplexity" in page
    assert "on 73,760 tokens" in page
    assert "Validation perplexity" in page
    assert not any(words in page for words in ("</b>tokens", "Validation tokens", "Classes"))
