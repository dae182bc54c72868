import resource
import signal

import pytest
import tensorflow as tf

from hooks import journal, summaries


@pytest.fixture
def fill_disk():
    """Repeats a write, while no file can grow past 4 kB, until it fails as it must."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)

    def write_until_full(write):
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
        try:
            with pytest.raises((tf.errors.OpError, OSError)):
                for step in range(1, 1000):
                    write(step)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    yield write_until_full
    signal.signal(signal.SIGXFSZ, handler)


def test_a_full_disk_is_an_error_and_leaves_the_lines_readable(tmp_path, fill_disk):
    lines = journal.Journal(str(tmp_path), "a.jsonl")
    fill_disk(lambda step: lines.append({"step": step}))
    kept = journal.Journal(str(tmp_path), "a.jsonl").keep(lambda _: True)
    assert [record["step"] for record in kept] == list(range(1, len(kept) + 1)) != []


def test_a_full_disk_is_an_error_and_leaves_the_events_readable(tmp_path, fill_disk):
    file = summaries.EventFile(str(tmp_path))
    fill_disk(lambda step: file.add(step, [summaries.Value(tag="x", simple_value=1)]))
    assert summaries.rewind(str(tmp_path), 5) == {("x", step) for step in range(1, 6)}


def test_a_rewrite_that_meets_a_full_disk_keeps_the_old_file(tmp_path, fill_disk):
    journal.write(str(tmp_path), "a.jsonl", [{"step": 1}])
    fill_disk(lambda _: journal.write(str(tmp_path), "a.jsonl", [{"step": 2}] * 400))
    assert journal.read(str(tmp_path), "a.jsonl") == [{"step": 1}]
    assert [path.name for path in tmp_path.iterdir()] == ["a.jsonl"]
