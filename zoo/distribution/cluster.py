"""The cluster that TF_CONFIG describes. Importing this does not import TensorFlow."""

import dataclasses
import json
import re
from typing import Any

from zoo.base.errors import ZooError, nearest

_JOBS = ("chief", "master", "worker", "ps", "evaluator")
_ADDRESS = re.compile(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+):(\d{1,5})", re.ASCII)
_EXAMPLE = (
    '{"cluster": {"chief": ["a:2222"], "worker": ["b:2222"]}, '
    '"task": {"type": "worker", "index": 0}}'
)


@dataclasses.dataclass(frozen=True)
class Member:
    name: str  # as the user knows it, such as "worker-0"
    address: str | None = None  # the evaluator listens nowhere

    @property
    def host_and_port(self) -> tuple[str, int]:
        host, _, port = str(self.address).rpartition(":")
        return host.strip("[]"), int(port)


EVALUATOR = Member("evaluator-0")


@dataclasses.dataclass(frozen=True)
class Cluster:
    trainers: tuple[Member, ...]  # the chief, and then the workers
    servers: tuple[Member, ...]
    names_evaluator: bool  # there may be one all the same
    me: Member

    @property
    def chief(self) -> Member:
        return self.trainers[0]

    @property
    def position(self) -> int:
        """Among the trainers. The chief and worker 0 both have the index 0."""
        return self.trainers.index(self.me)

    def tf_config(self) -> dict[str, Any]:
        """The one form that all of TensorFlow takes: a chief, and no evaluator in the map."""
        jobs = {"chief": self.trainers[:1], "worker": self.trainers[1:], "ps": self.servers}
        (job,) = (job for job, members in jobs.items() if self.me in members)
        return {
            "cluster": {j: [m.address for m in members] for j, members in jobs.items() if members},
            "task": {"type": job, "index": jobs[job].index(self.me)},
        }


def parse(text: str | None) -> Cluster | None:
    """None if TF_CONFIG names no cluster."""
    try:
        config = json.loads((text or "").strip() or "{}")
    except (ValueError, RecursionError) as error:
        raise _bad(f"is not JSON ({error})") from None
    if not isinstance(config, dict) or not isinstance(config.get("cluster") or {}, dict):
        raise _bad('must be an object whose "cluster" maps each job to its addresses')
    task = config.get("task") or {}
    if not isinstance(task, dict):
        raise _bad('needs a "task" with a "type" and an "index"')
    if not config.get("cluster"):
        if task.get("type") in ("ps", "evaluator") or task.get("index") not in (None, 0):
            raise _bad('names a task, and no "cluster" for it to join')
        return None

    jobs = {job: _members(job, addresses) for job, addresses in config["cluster"].items()}
    chiefs = jobs.get("chief", ()) + jobs.get("master", ())
    trainers, servers = chiefs + jobs.get("worker", ()), jobs.get("ps", ())
    if len(chiefs) > 1 or not trainers:
        raise _bad(f"needs exactly one chief (or master), and has {len(chiefs)}")
    addresses = [member.address for member in trainers + servers]
    if repeated := next((a for a in addresses if addresses.count(a) > 1), None):
        raise _bad(f"gives {repeated} to two tasks, and each needs a port of its own")
    return Cluster(trainers, servers, bool(jobs.get("evaluator")), _own_task(task, jobs))


def _members(job: str, addresses: Any) -> tuple[Member, ...]:
    if job not in _JOBS:
        raise _bad(f"has the unknown job {job!r}, whose nearest is {nearest(job, _JOBS)!r}")
    if not isinstance(addresses, list):
        raise _bad(f"must give {job} a list of addresses")
    if job == "evaluator" and len(addresses) > 1:
        raise _bad(f"has {len(addresses)} evaluators, and may have one")
    for address in addresses:
        match = _ADDRESS.fullmatch(address) if isinstance(address, str) else None
        if not match or not 0 < int(match[2]) < 65536:
            raise _bad(f"gives {job} the address {json.dumps(address)}, which is not HOST:PORT")
    return tuple(Member(f"{job}-{index}", address) for index, address in enumerate(addresses))


def _own_task(task: dict[str, Any], jobs: dict[str, tuple[Member, ...]]) -> Member:
    job, index = task.get("type"), str(task.get("index", 0))
    if not isinstance(job, str):
        raise _bad('needs a "task" with a "type" and an "index"')
    members = (EVALUATOR,) if job == "evaluator" else jobs.get(job, ())
    if index not in map(str, range(len(members))):
        raise _bad(f"makes this task {job} {index}, and its cluster has {len(members)} of that job")
    return members[int(index)]


def _bad(cause: str) -> ZooError:
    return ZooError(f"TF_CONFIG {cause}; unset it, or write it like {_EXAMPLE}")
