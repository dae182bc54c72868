"""Ways round what `Session.run` costs: more time than a small network, and memory that it keeps."""

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2

_MOST_REMEMBERED = 16
_SEQUENCES = (list, tuple)


def prepared_run(
    session: tf.compat.v1.Session, fetches: Sequence[tf.Tensor], feeds: Sequence[tf.Tensor]
) -> Callable[..., list[np.ndarray]]:
    """It takes an array of the right type for each feed, and checks none of them."""
    names = {"feed": [one.name for one in feeds], "fetch": [one.name for one in fetches]}
    return session._make_callable_from_options(config_pb2.CallableOptions(**names))


class ReleasingScaffold(tf.compat.v1.train.Scaffold):
    """Frees the graph that initialised the variables.

    `Session.run` would keep it, and with it a second copy of each first value, as a constant.
    """

    init_op = ready_op = ready_for_local_init_op = None

    def __init__(self) -> None:
        # That one graph initialises them all, so nothing needs to list those that are not ready.
        unready = tf.constant([], tf.string)
        super().__init__(ready_op=unready, ready_for_local_init_op=unready)

    def init_fn(self, session: tf.compat.v1.Session) -> None:
        options = config_pb2.CallableOptions(target=[self._init_op.name])
        session._make_callable_from_options(options)()


class RememberedSteps(tf.compat.v1.train.SessionRunHook):
    """Has the session work out what a step's fetches and feeds mean once, and not at every step."""

    def after_create_session(self, session: tf.compat.v1.Session, coord: Any) -> None:
        self._session, self._usual = session, session.run
        self._known: dict[Hashable, _KnownRun | None] = {}
        session.run = self._run

    def end(self, session: tf.compat.v1.Session) -> None:
        del session.run

    def _run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        if options is None or options.ByteSize():  # a MonitoredSession gives each step empty ones
            return self._usual(fetches, feed_dict, options, run_metadata)
        feeds = feed_dict or {}
        key = _identity(fetches), *map(id, feeds)
        if (known := self._known.get(key)) and known.takes(values := list(feeds.values())):
            return known.repeat(self._session, values)
        results = self._usual(fetches, feed_dict, options, run_metadata)
        if key not in self._known and len(self._known) < _MOST_REMEMBERED:
            try:
                self._known[key] = _KnownRun(self._session.graph, fetches, list(feeds))
            except _NeedsSession:
                self._known[key] = None
        return results


def _identity(fetch: Any) -> Hashable:
    """The same for two structures only if they hold the same objects in the same places."""
    if isinstance(fetch, dict):
        return type(fetch), *fetch, *map(_identity, fetch.values())
    return (type(fetch), *map(_identity, fetch)) if isinstance(fetch, _SEQUENCES) else id(fetch)


class _NeedsSession(Exception):
    """Only `Session.run` can make sense of such a fetch or feed: a sparse tensor, for example."""


class _KnownRun:
    """A run that has succeeded once."""

    def __init__(self, graph: tf.Graph, fetches: Any, feeds: list[Any]) -> None:
        if not all(isinstance(one, tf.Tensor) for one in feeds):
            raise _NeedsSession
        self._graph, self._kept = graph, list(feeds)  # so that nothing else can get their ids
        self._kinds = [np.dtype(one.dtype.as_numpy_dtype).char for one in feeds]
        self._feeds = [one._as_tf_output() for one in feeds]
        self._places: dict[str, int] = {}
        self._fetches: list[Any] = []
        self._targets: list[Any] = []
        self._build = self._builder(fetches)
        if any(one.name in self._places for one in feeds):
            raise _NeedsSession

    def takes(self, values: list[Any]) -> bool:
        return [type(one) is np.ndarray and one.dtype.char for one in values] == self._kinds

    def repeat(self, session: tf.compat.v1.Session, values: list[np.ndarray]) -> Any:
        feeds, call = dict(zip(self._feeds, values, strict=True)), session._call_tf_sessionrun
        return self._build(session._do_call(call, None, feeds, self._fetches, self._targets, None))

    def _builder(self, fetch: Any) -> Callable[[list[Any]], Any]:
        """Makes the result for `fetch` from the values of all the tensors."""
        kind: Any = type(fetch)
        if kind is dict:
            items = [(key, self._builder(one)) for key, one in fetch.items()]
            return lambda found: {key: build(found) for key, build in items}
        if kind in _SEQUENCES or hasattr(kind, "_fields"):
            parts = [self._builder(one) for one in fetch]
            if kind in _SEQUENCES:
                return lambda found: kind([build(found) for build in parts])
            return lambda found: kind(*[build(found) for build in parts])
        if not isinstance(fetch, tf.Tensor | tf.Operation | tf.Variable | str):
            raise _NeedsSession
        self._kept.append(fetch)
        element = self._graph.as_graph_element(fetch)
        if isinstance(element, tf.Operation):
            if element._c_op not in self._targets:
                self._targets.append(element._c_op)
            return lambda found: None
        if element.name not in self._places:
            self._places[element.name] = len(self._fetches)
            self._fetches.append(element._as_tf_output())
        return operator.itemgetter(self._places[element.name])
