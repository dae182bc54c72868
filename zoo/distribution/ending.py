"""How a job's end reaches its other tasks, even one that is stuck inside TensorFlow."""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from hooks.progress import write_line
from input_fns.errors import DataError
from zoo.base.errors import ZooError
from zoo.display.terminal import printable
from zoo.distribution.cluster import Member
from zoo.distribution.network import Entry
from zoo.run.stopping import Left, Stopped

FINISHED: Entry = {"finished": True}
# launch/vertex_task.py knows by these words that another start may succeed.
RESTART = "start every task again, and the run resumes"


def ending_for(name: str, error: BaseException) -> Entry:
    """What the task of that name tells the others."""
    if isinstance(error, Stopped):
        return {"signal": error.signal_number, "step": error.step}
    if isinstance(error, KeyboardInterrupt | Left):
        return {"error": f"{name} was interrupted; {RESTART}"}
    cause = error if isinstance(error, ZooError | DataError) else "see its log"
    return {"error": f"{name} failed: {cause}"}


def loss_of(member: Member) -> Entry:
    return {"error": f"lost {listed([member])}; {RESTART}"}


def listed(members: Sequence[Member]) -> str:
    return ", ".join(f"{m.name} ({m.address})" if m.address else m.name for m in members)


def raise_unless_finished(ending: Entry) -> None:
    if "signal" in ending:
        raise Stopped(ending["signal"], ending["step"])
    if "error" in ending:
        raise ZooError(ending["error"])


def exit_at_once(ending: Entry) -> NoReturn:
    """No call can be cancelled that waits for a dead peer. A run folder is safe against a kill."""
    status = 0
    try:
        raise_unless_finished(ending)
    except Stopped as stopped:
        write_line(str(stopped))
        status = stopped.exit_status
    except ZooError as error:
        write_line(f"error: {printable(str(error))}")
        status = 1
    sys.stdout.flush()
    os._exit(status)
