"""Ways round what `Session.run` costs: more time than a small network, and memory that it keeps."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf import config_pb2
from tensorflow.python.client import session as sessions

_MOST_REMEMBERED = 16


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
        self._known: dict[tuple[int, ...], tuple[Any, ...]] = {}
        session.run = self._run

    def end(self, session: tf.compat.v1.Session) -> None:
        del session.run

    def _run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        # A step's fetches are a dict by hook, whose keys have no order to flatten them in.
        is_a_step = options is not None and isinstance(fetches, dict) and "caller" in fetches
        if not is_a_step or options.ByteSize():
            return self._usual(fetches, feed_dict, options, run_metadata)
        feeds = feed_dict or {}
        parts = [*fetches, *tf.nest.flatten(list(fetches.values())), *feeds]
        key, values = tuple(map(id, parts)), list(feeds.values())
        kinds = [one.dtype.char if type(one) is np.ndarray else "" for one in values]
        if (known := self._known.get(key)) is None or known[1] != kinds:
            results = self._usual(fetches, feed_dict, options, run_metadata)
            self._remember(key, parts, fetches, feeds)
            return results
        _, _, handler, references = known
        fed = dict(zip(references, values, strict=True))
        found = self._session._do_run(None, handler.targets(), handler.fetches(), fed, None, None)
        return handler.build_results(self._session, found)

    def _remember(self, key: tuple[int, ...], parts: list[Any], fetches: Any, feeds: Any) -> None:
        """It keeps the parts, so that nothing else can get their ids."""
        are_plain = all(isinstance(one, tf.Tensor) and key.count(id(one)) == 1 for one in feeds)
        if are_plain and len(self._known) < _MOST_REMEMBERED:
            handler = sessions._FetchHandler(self._session.graph, fetches, {})
            kinds = [np.dtype(one.dtype.as_numpy_dtype).char for one in feeds]
            self._known[key] = parts, kinds, handler, [one.ref() for one in feeds]
