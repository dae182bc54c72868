import contextlib
import os
import subprocess
import sys
import time

import psutil
import pytest

from zoo.base import standby

pytestmark = pytest.mark.skipif(
    len(psutil.Process().cpu_affinity()) < 2 if sys.platform == "linux" else True,
    reason="needs Linux and two cores",
)


@standby.delegated
def process_id(divisor=1):
    print("a library's chatter", flush=True)
    return os.getpid() // divisor


def soon_idle():
    standby._IDLE_SECONDS = 1


@pytest.fixture(autouse=True)
def stopped_afterwards():
    yield
    standby.stop()


def test_functions_run_in_the_standby_process_while_there_is_one():
    assert process_id() == os.getpid()
    standby.start()
    other = process_id()
    assert other != os.getpid()
    assert process_id(divisor=2) == other // 2
    standby.stop()
    assert not psutil.pid_exists(other)
    assert process_id() == os.getpid()


def test_a_functions_error_reaches_its_caller():
    standby.start()
    with pytest.raises(ZeroDivisionError):
        process_id(0)


def test_an_idle_process_ends_and_the_caller_does_the_work():
    standby.start(soon_idle)
    psutil.Process(process_id()).wait(30)
    assert process_id() == os.getpid()


def test_it_ends_with_a_caller_that_cannot_stop_it():
    program = (
        f"import os, {__name__} as test; test.standby.start(); "
        "print(test.process_id(), flush=True); os._exit(0)"
    )
    other = int(subprocess.check_output([sys.executable, "-c", program]))
    with contextlib.suppress(psutil.NoSuchProcess):
        deadline = time.monotonic() + standby._IDLE_SECONDS / 2
        while psutil.Process(other).status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline
            time.sleep(0.02)
