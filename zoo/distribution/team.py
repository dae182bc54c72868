"""The chief's side of the noticeboard: what it tells the other tasks, and what it knows of them."""

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow as tf

from zoo.base.errors import ZooError
from zoo.distribution import ending, network
from zoo.distribution.cluster import EVALUATOR, Cluster, Member
from zoo.distribution.ending import listed
from zoo.distribution.network import POLL_SECONDS, Entry, Noticeboard
from zoo.run.stopping import Left, StopRequest

_FAREWELL_SECONDS = 15
_GRACE_SECONDS = 2  # for every loss to show, and for the main thread to fail by itself

_log = logging.getLogger(__name__)


class Team:
    """A job is one life of the chief: a task that has met one chief joins no other."""

    def __init__(self, cluster: Cluster, target: str) -> None:
        self.cluster = cluster
        self._others = [*cluster.trainers[1:], *cluster.servers, EVALUATOR]
        self._board = Noticeboard(target)
        self._notice: Entry = {"job": uuid.uuid4().hex}
        self._entries: dict[Member, Entry] = {}
        self._heard_at: dict[Member, float] = {}
        self._read_at = 0.0  # if this process stalls, the others have not been silent
        self._has_closed = threading.Event()
        self._listener = threading.Thread(target=self._listen, daemon=True)

    def __enter__(self) -> "Team":
        self.announce()
        self._listener.start()
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> None:
        """The board goes with this process, so the others must have read its last notice."""
        end = ending.ending_for(self.cluster.me.name, error) if error else ending.FINISHED
        self.announce(ending=end)

        def has_left(member: Member) -> bool:
            if not self.entry(member):
                return member == EVALUATOR and not self.cluster.names_evaluator
            return not self.is_present(member)

        try:
            self.wait_for(self._others, has_left, _FAREWELL_SECONDS)
        finally:
            self._has_closed.set()
            self._listener.join()

    def announce(self, **news: Any) -> None:
        self._notice.update(news)
        self._board.exchange({"notice": self._notice})

    def read(self, key: str) -> Entry:
        return self._board.exchange({}, [key])[0]

    def entry(self, member: Member) -> Entry:
        """What it last said of itself."""
        return self._entries.get(member, {})

    def is_present(self, member: Member) -> bool:
        if not self.entry(member) or "ending" in self.entry(member):
            return False
        return not network.is_gone(member, self._read_at - self._heard_at[member])

    def wait_for(
        self, members: Sequence[Member], is_done: Callable[[Member], bool], seconds: float
    ) -> list[Member]:
        """Returns those for which the time ran out."""
        deadline = time.monotonic() + seconds
        while (late := [m for m in members if not is_done(m)]) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS / 4)
        return late

    @contextlib.contextmanager
    def relying_on(self, members: Sequence[Member], stop: StopRequest) -> Iterator[None]:
        """Waits for these tasks to start, and ends this process if one of them then goes."""

        def has_come(member: Member) -> bool:
            return bool(self.entry(member)) or stop.signal_number is not None

        if late := self.wait_for(members, has_come, 5):
            _log.info("Waiting for %s to start.", listed(late))
        if late := self.wait_for(members, has_come, network.ARRIVAL_SECONDS):
            raise ZooError(f"{listed(late)} never joined; check its log and its TF_CONFIG")
        if stop.signal_number is not None:
            raise Left(stop.signal_number)
        lives = {member: self.entry(member)["life"] for member in members}
        is_over = threading.Event()
        watcher = threading.Thread(target=self._watch, args=(lives, is_over), daemon=True)
        watcher.start()
        try:
            yield
        except (tf.errors.OpError, ZooError):
            time.sleep(_GRACE_SECONDS)  # a task that has gone is the likelier cause
            ending.raise_unless_finished(self._ending_of_any(lives) or ending.FINISHED)
            raise
        finally:
            is_over.set()
            watcher.join()

    def _ending_of_any(self, lives: dict[Member, str]) -> Entry | None:
        """A task that went without a word comes first, since the others may have failed by it."""
        gone = [m for m in lives if self.entry(m)["life"] != lives[m] or not self.is_present(m)]
        gone.sort(key=lambda member: "ending" in self.entry(member))
        return self.entry(gone[0]).get("ending", ending.loss_of(gone[0])) if gone else None

    def _watch(self, lives: dict[Member, str], is_over: threading.Event) -> None:
        while not is_over.wait(POLL_SECONDS):
            if (first := self._ending_of_any(lives)) and not is_over.wait(_GRACE_SECONDS):
                self.announce(ending=(end := self._ending_of_any(lives) or first))
                time.sleep(3 * POLL_SECONDS)
                ending.exit_at_once(end)

    def _listen(self) -> None:
        dispensable = [EVALUATOR, *(self.cluster.trainers[1:] if self.cluster.servers else ())]
        working: set[Member] = set()
        while not self._has_closed.wait(POLL_SECONDS):
            try:
                entries = self._board.exchange({}, [member.name for member in self._others])
            except tf.errors.DeadlineExceededError:
                continue
            for member, entry in zip(self._others, entries, strict=True):
                if entry.get("job") == self._notice["job"] and entry != self.entry(member):
                    self._heard_at[member] = time.monotonic()
                    self._entries[member] = entry
                    working |= {member} & set(dispensable)
            self._read_at = time.monotonic()
            for member in [one for one in working if not self.is_present(one)]:
                working.remove(member)
                if "ending" not in self.entry(member):
                    _log.warning("lost %s; the job goes on, and it may rejoin", listed([member]))
