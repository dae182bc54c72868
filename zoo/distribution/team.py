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
from zoo.distribution.network import POLL_SECONDS, SILENCE_SECONDS, Entry, Noticeboard
from zoo.run.stopping import Left, StopRequest

_FAREWELL_SECONDS = 15
_GRACE_SECONDS = 2  # for the main thread to fail by itself, which gives the better message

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
        silence = time.monotonic() - self._heard_at.get(member, -float("inf"))
        if silence > SILENCE_SECONDS or "ending" in self.entry(member):
            return False
        is_fresh = silence < 5 * POLL_SECONDS or member.address is None
        return is_fresh or network.is_listening(member) is not False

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
        finally:
            is_over.set()
            watcher.join()

    def _watch(self, lives: dict[Member, str], is_over: threading.Event) -> None:
        while not is_over.wait(POLL_SECONDS):
            for member, life in lives.items():
                entry = self.entry(member)
                if entry["life"] == life and self.is_present(member):
                    continue
                lost = {"error": f"lost {listed([member])}; {ending.RESTART}"}
                end = self.entry(member).get("ending", lost)
                if not is_over.wait(_GRACE_SECONDS):
                    self.announce(ending=end)
                    time.sleep(3 * POLL_SECONDS)
                    ending.exit_at_once(end)

    def _listen(self) -> None:
        while not self._has_closed.wait(POLL_SECONDS):
            try:
                entries = self._board.exchange({}, [member.name for member in self._others])
            except tf.errors.DeadlineExceededError:
                continue
            for member, entry in zip(self._others, entries, strict=True):
                if entry.get("job") == self._notice["job"] and entry != self.entry(member):
                    self._heard_at[member] = time.monotonic()
                    self._entries[member] = entry


def listed(members: Sequence[Member]) -> str:
    return ", ".join(f"{m.name} ({m.address})" if m.address else m.name for m in members)
