"""The noticeboard as every task but the chief uses it."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from zoo.base.errors import ZooError
from zoo.distribution import ending, network
from zoo.distribution.cluster import Cluster
from zoo.distribution.network import POLL_SECONDS, Entry, Noticeboard

_SECONDS_BETWEEN_LOOKS = 15
_GRACE_SECONDS = 3  # for the main thread to leave by itself
_VERDICT_SECONDS = 15
_PAUSE_SECONDS = 5

_log = logging.getLogger(__name__)


class JobEnded(Exception):
    """Leaves the `with` block of a Follower, which then ends as the chief did."""


class CutShort(ZooError):
    """Training ended early without an error, which TensorFlow also does when a task is lost."""

    def __init__(self, step: int) -> None:
        super().__init__(f"the data cache or the network failed at step {step:,}")


class Follower:
    """A thread keeps `notice` fresh, and shows the chief that this task lives.

    A call to a dead chief does not return, so another thread watches for that.
    """

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.notice: Entry = {}
        self.earlier: Entry = {}  # what this task last said, if it has been restarted in this job
        self._entry: Entry = {"life": uuid.uuid4().hex, "beat": 0}
        self._lock = threading.Lock()
        self._has_news = threading.Event()
        self._has_left = threading.Event()
        self._is_closed = False
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def meet_chief(self, is_too_late: Callable[[], bool]) -> bool:
        """False if the chief does not answer because the job is over."""
        chief, started = self.cluster.chief, time.monotonic()
        looks = 0
        while not self._greet():
            waited = time.monotonic() - started
            if waited > network.ARRIVAL_SECONDS:
                raise ZooError(
                    f"{chief.name} never answered at {chief.address}; check its log, and TF_CONFIG"
                )
            if waited > (looks + 1) * _SECONDS_BETWEEN_LOOKS:
                if is_too_late():
                    return False
                if not looks:
                    _log.info("Waiting for %s (%s) to start.", chief.name, chief.address)
                looks += 1
            time.sleep(POLL_SECONDS)
        return True

    def _greet(self) -> bool:
        if not network.is_listening(self.cluster.chief):
            return False
        try:
            self._board = Noticeboard(f"grpc://{self.cluster.chief.address}")
            self.notice, earlier = self._board.exchange({}, ["notice", self.cluster.me.name])
        except tf.errors.OpError:
            return False
        if self.notice:
            self.earlier = earlier if earlier.get("job") == self.notice["job"] else {}
            self._entry.update(job=self.notice["job"], steps=self.earlier.get("steps", 0))
            self._heard_at = time.monotonic()
        return bool(self.notice)

    def __enter__(self) -> "Follower":
        self.report()
        self._heart.start()
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> bool:
        try:
            if isinstance(error, tf.errors.OpError | CutShort):
                self._has_left.wait(_VERDICT_SECONDS)  # if a task was lost, the job ends meanwhile
            self._has_left.set()
            self._heart.join()
            if error is None or isinstance(error, JobEnded):
                self.report(ending=self.notice["ending"])
                ending.raise_unless_finished(self.notice["ending"])
                return True
            self.report(ending=ending.ending_for(self.cluster.me.name, error))
            return False
        finally:
            self._is_closed = True

    def report(self, extra: dict[str, Entry] | None = None, **news: Any) -> None:
        """Updates this task's entry, posts any `extra` ones, and reads the notice."""
        with self._lock:
            self._entry.update(news, beat=self._entry["beat"] + 1)
            if "ending" in self.notice and not network.is_listening(self.cluster.chief):
                return
            posts = {**(extra or {}), self.cluster.me.name: self._entry}
            try:
                (notice,) = self._board.exchange(posts, ["notice"])
            except tf.errors.OpError:
                return
            if notice.get("job") == self._entry["job"]:
                self.notice, self._heard_at = notice, time.monotonic()
                self._has_news.set()
            else:
                self._lose_chief()

    def _watch(self) -> None:
        looked_at = woke_at = time.monotonic()
        while not self._is_closed:
            if (now := time.monotonic()) - looked_at > _PAUSE_SECONDS:
                woke_at = now  # this process was suspended, so the chief had no chance to be heard
            if network.is_gone(self.cluster.chief, now - max(self._heard_at, woke_at)):
                self._lose_chief()
            looked_at = time.monotonic()
            time.sleep(POLL_SECONDS)

    def _lose_chief(self) -> None:
        if not self._is_closed:
            ending.exit_at_once(self.notice.get("ending", ending.loss_of(self.cluster.chief)))

    def wait_until(self, holds: Callable[[Entry], Any]) -> Entry:
        """Returns the first notice for which it holds, unless the job ends."""
        while "ending" not in (notice := self.notice):
            if holds(notice):
                return notice
            self._has_news.wait(POLL_SECONDS)
            self._has_news.clear()
        raise JobEnded

    def wait_for_end(self) -> None:
        self.wait_until(lambda _: False)

    def _beat(self) -> None:
        while "ending" not in self.notice:
            if self._has_left.wait(POLL_SECONDS):
                return
            self.report()
        if not self._has_left.wait(_GRACE_SECONDS):
            self.report(ending=self.notice["ending"])
            ending.exit_at_once(self.notice["ending"])
