"""A task's TensorFlow server, and the noticeboard on the chief's.

The board is a table in the chief's memory, with one entry that each task rewrites. So it needs no
port of its own, and unlike a file it cannot be left over from an earlier job.
"""

import json
import os
import socket
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from zoo.base.errors import ZooError
from zoo.distribution.cluster import Cluster, Member

Entry = dict[str, Any]

POLL_SECONDS = 0.2
# A task counts as gone after this long without a word: with its port open, and with none in reach.
SILENCE_SECONDS, UNREACHABLE_SECONDS = 60, 8
ARRIVAL_SECONDS = 1800  # how long the tasks wait for each other to start

_CHIEF = "/job:chief/replica:0/task:0"


def bypass_proxy(cluster: Cluster) -> None:
    """gRPC would send the cluster's traffic to any `http_proxy`."""
    hosts = {member.host_and_port[0] for member in cluster.trainers + cluster.servers}
    exempt = [os.environ.get("no_proxy", ""), "localhost", *sorted(hosts)]
    os.environ.setdefault("no_grpc_proxy", ",".join(filter(None, exempt)))


def start_server(cluster: Cluster) -> tf.distribute.Server:
    """It runs until the process ends."""
    if is_listening(cluster.me):
        raise _cannot_listen(cluster.me)
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    config.experimental.collective_group_leader = _CHIEF
    place = cluster.tf_config()
    job, index = place["task"]["type"], place["task"]["index"]
    try:
        return tf.distribute.Server(place["cluster"], job, index, "grpc", config)
    except tf.errors.OpError as error:
        raise _cannot_listen(cluster.me) from error


def _cannot_listen(member: Member) -> ZooError:
    return ZooError(
        f"{member.name} cannot listen on {member.address}; stop what uses that port, or give "
        "TF_CONFIG another"
    )


def is_listening(member: Member) -> bool | None:
    """False if its machine says that no process has the port, and None if that does not answer."""
    try:
        socket.create_connection(member.host_and_port, timeout=2).close()
    except ConnectionRefusedError:
        return False
    except OSError:
        return None
    return True


def is_gone(member: Member, silence: float) -> bool:
    """`silence` is the seconds since it was last heard."""
    if silence < 5 * POLL_SECONDS:
        return False
    is_open = member.address and is_listening(member)
    return is_open is False or silence > (SILENCE_SECONDS if is_open else UNREACHABLE_SECONDS)


class Noticeboard:
    """Any thread may use it. Without the chief, `exchange` raises a `tf.errors.OpError`."""

    def __init__(self, target: str) -> None:
        """`target` is the chief's server."""
        with tf.Graph().as_default() as graph, tf.device(f"{_CHIEF}/device:CPU:0"):
            table = tf.raw_ops.MutableHashTableV2(
                key_dtype=tf.int64, value_dtype=tf.string, shared_name="zoo_noticeboard"
            )
            self._feeds = [tf.compat.v1.placeholder(tf.string, [None]) for _ in range(3)]
            names, values, asked = self._feeds
            # TensorFlow has no table from strings to strings.
            keys, wanted = (tf.strings.to_hash_bucket_fast(x, 2**62) for x in (names, asked))
            posted = tf.raw_ops.LookupTableInsertV2(table_handle=table, keys=keys, values=values)
            with tf.control_dependencies([posted]):
                self._found = tf.raw_ops.LookupTableFindV2(
                    table_handle=table, keys=wanted, default_value="{}"
                )
        config = tf.compat.v1.ConfigProto(
            device_filters=[_CHIEF], operation_timeout_in_ms=1000 * SILENCE_SECONDS
        )
        self._session = tf.compat.v1.Session(target, graph, config)

    def exchange(self, posts: dict[str, Entry], wanted: Sequence[str] = ()) -> list[Entry]:
        """Writes some entries and reads others. One that nobody has written is empty."""
        values = [list(posts), [json.dumps(entry) for entry in posts.values()], list(wanted)]
        found = self._session.run(self._found, dict(zip(self._feeds, values, strict=True)))
        return [json.loads(entry) for entry in found]
