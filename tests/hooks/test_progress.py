import io
import re
import sys
import types

import pytest

import hooks
from hooks import progress
from tests.hooks.tiny import BATCH, AtStep, Tiny


class Terminal(io.StringIO):
    encoding = "utf-8"

    def isatty(self):
        return True

    def screen(self):
        """The lines as they look once every carriage return has had its effect."""
        lines = []
        for line in self.getvalue().split("\n"):
            shown = ""
            for part in line.split("\r"):
                shown = part + shown[len(part) :]
            lines.append(shown.rstrip())
        return lines


def test_a_terminal_gets_a_bar_that_other_lines_do_not_garble(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    bar = hooks.ProgressHook(batch_size=BATCH, total_steps=20)

    def interrupt(step):
        if step == 1:
            hooks.write_line("careful")
        if step == 10:
            bar.record_evaluation(10, {"accuracy": 0.5, "examples": 7})

    Tiny(tmp_path).train(20, [bar, AtStep(interrupt)])
    assert re.search(r"\rstep 20/20 \|█+\| loss", terminal.getvalue())
    warning, evaluation, last, rest = terminal.screen()
    assert (warning, evaluation, rest) == ("careful", "step 10/20  evaluation:  accuracy 0.5", "")
    assert re.fullmatch(r"step 20/20  loss 0\.\d+  [\d,]+ examples/s", last)


def advance(monkeypatch, steps, seconds_each):
    bar, now = progress.ProgressBar(1000), [0.0]
    monkeypatch.setattr(progress, "time", types.SimpleNamespace(monotonic=lambda: now[0]))
    bar.on_start(steps[0] - 1)
    for step in steps:
        now[0] += seconds_each
        bar.on_progress(
            step, types.SimpleNamespace(gauges={}, loss=0.25, examples_per_second=1234.0)
        )
    return bar


def test_without_a_terminal_there_are_plain_lines_now_and_then(monkeypatch, capsys):
    advance(monkeypatch, range(501, 521), seconds_each=2).on_end(520)
    assert capsys.readouterr().err.splitlines() == [
        "step 501/1,000  loss 0.25  1,234 examples/s",
        "step 509/1,000  loss 0.25  1,234 examples/s  16:22 left",
        "step 517/1,000  loss 0.25  1,234 examples/s  16:06 left",
        "step 520/1,000  loss 0.25  1,234 examples/s",
    ]


@pytest.mark.parametrize("columns", [20, 62, 80, 200])
def test_the_bar_never_wraps(monkeypatch, columns):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(progress, "_columns", lambda: columns)
    advance(monkeypatch, range(1, 9), seconds_each=1)
    assert 0 < max(map(len, terminal.getvalue().split("\r"))) < columns


def test_a_notebook_gets_the_bar(monkeypatch):
    stream = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})()
    monkeypatch.setattr(sys, "stderr", stream)
    advance(monkeypatch, range(1, 4), seconds_each=1)
    assert stream.getvalue().count("\rstep") == 3


def test_silence_ends_with_its_block(capsys):
    with progress.silenced():
        hooks.write_line("hidden")
    hooks.write_line("shown")
    assert capsys.readouterr().err == "shown\n"
