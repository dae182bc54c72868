"""Measures what the default hooks cost in throughput, for every model or for one.

Two copies of a run, with the hooks and without, take turns of a fraction of a second, so that a
machine whose speed drifts slows both alike. Evaluation and checkpoints are left out of both.
It exits with 1 if any model loses more than 3%, in the median of its runs.
"""

import contextlib
import dataclasses
import io
import statistics
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from absl import flags

from zoo import models
from zoo.cli import command, shared_flags
from zoo.run import cpu_settings

_BAR = 0.03
_TURN_SECONDS = 0.1
# These build the executors, once for a run however long, and are reported apart.
_START_STEPS = 2


@dataclasses.dataclass
class Side:
    turn: threading.Semaphore = dataclasses.field(default_factory=lambda: threading.Semaphore(0))
    step: int = 0
    seconds: float = 0.0
    start_seconds: float = 0.0
    done: bool = False


class Race:
    """The first side sets the length of each turn, and the second takes the same steps."""

    def __init__(self, steps: int, seconds: float) -> None:
        self.first, self.second = Side(), Side()
        self.first.turn.release()
        self._steps, self._seconds = steps, seconds
        self._since = self._turn_began = 0.0

    def enter(self, side: Side) -> None:
        side.turn.acquire()
        self._since = self._turn_began = time.perf_counter()

    def leave(self, side: Side) -> None:
        side.done = True
        self._other(side).turn.release()

    def stepped(self, side: Side, step: int) -> bool:
        """Whether the side is to go on."""
        now = time.perf_counter()
        side.step = step
        if step <= _START_STEPS:
            side.start_seconds += now - self._since
        else:
            side.seconds += now - self._since
        self._since = now
        if side is self.first:
            if side.seconds > self._seconds:
                self._steps = step
            hand_over = now - self._turn_began > _TURN_SECONDS
        else:
            hand_over = step >= self.first.step
        if step < self._steps and hand_over and not self._other(side).done:
            self._other(side).turn.release()
            self.enter(side)
        return step < self._steps

    def _other(self, side: Side) -> Side:
        return self.second if side is self.first else self.first


def _run(race: Race, side: Side, request: Any, prepared: Any, with_hooks: bool) -> None:
    import tensorflow as tf

    from hooks import signals
    from zoo.run import optimisation

    class Stopwatch(tf.compat.v1.train.SessionRunHook):
        def begin(self) -> None:
            update = signals.updates()[0]
            fetches = (update.step, update.closes_step, update.skipped)  # as the run loop's
            self._fetches = tf.compat.v1.train.SessionRunArgs(fetches)

        def before_run(self, run_context: Any) -> Any:
            return self._fetches

        def after_run(self, run_context: Any, run_values: Any) -> None:
            if not race.stepped(side, int(run_values.results[0])):
                run_context.request_stop()

    race.enter(side)
    try:
        monitors = optimisation.default_monitors(request, prepared).hooks if with_hooks else []
        optimisation.run_steps(prepared, 0, [*monitors, Stopwatch()])
    finally:
        race.leave(side)


def _race(request: Any, data: Any, values: flags.FlagValues) -> tuple[Side, Side]:
    """The side with hooks, and the one without."""
    from zoo.run.preparation import set_up
    from zoo.storage.folder import RunFolder

    race = Race(values.train_steps, values.seconds)
    watched, bare = race.first, race.second  # The first also pays for TensorFlow's first use.
    with (
        tempfile.TemporaryDirectory() as one,
        tempfile.TemporaryDirectory() as other,
        ThreadPoolExecutor(2) as threads,
    ):
        runs = [set_up(request, data, RunFolder(folder)) for folder in (one, other)]
        for job in [
            threads.submit(_run, race, bare, request, runs[0], False),
            threads.submit(_run, race, watched, request, runs[1], not values.control),
        ]:
            job.result()
    return watched, bare


def _measure(name: str, values: flags.FlagValues) -> tuple[str, float]:
    from zoo.run.cached_feed import open_training_data
    from zoo.run.request import TrainRequest

    model = models.get(name)
    request = TrainRequest(
        model=name,
        hparams=model.hparams(),
        data=values.data or model.offline_data,
        options=shared_flags.reader_options(values),
        train_steps=values.train_steps,
        expert=values.expert if model.needs_teachers else None,
        summary_every=values.record_every,
        histogram_every=values.record_every,
    )
    with contextlib.redirect_stderr(io.StringIO()):
        data = open_training_data(request)
        races = [_race(request, data, values) for _ in range(values.runs)]
    costs = [1 - bare.seconds / watched.seconds for watched, bare in races]
    steps = statistics.median_low(bare.step for _, bare in races)
    step = statistics.median(bare.seconds / (bare.step - _START_STEPS) for _, bare in races)
    start = statistics.median(one.start_seconds - bare.start_seconds for one, bare in races)
    cost, spread = statistics.median(costs), f"{min(costs):.1%} to {max(costs):.1%}"
    cells = f"{steps:,} | {1000 * step:.2f} ms | {cost:.1%} | {spread} | {start:.1f} s"
    return f"| `{name}` | {data.source.name} | {cells} |", cost


def _benchmark(values: flags.FlagValues, _: list[str]) -> int:
    print("| model | data | steps | a step, no hooks | cost | range | added to the start |")
    print("|---|---|--:|--:|--:|--:|--:|")
    costs = []
    possible = [
        one for one in models.names() if values.expert or not models.get(one).needs_teachers
    ]
    for name in [values.model] if values.model else possible:
        row, cost = _measure(name, values)
        print(row, flush=True)
        costs.append(cost)
    return int(max(costs) > _BAR)


def main() -> int:
    values = flags.FlagValues()
    flags.DEFINE_string("model", None, "Default: each in turn.", values)
    flags.DEFINE_string("data", None, "Default: the model's offline sample.", values)
    flags.DEFINE_string("expert", None, "The run folder of an agent, for imitation.", values)
    flags.DEFINE_integer("train_steps", 5000, "The length of each run.", 10, None, values)
    flags.DEFINE_float("seconds", 60, "Stops a run sooner, after this long.", flag_values=values)
    flags.DEFINE_integer("runs", 1, "How often each model races.", 1, None, values)
    records = "Steps between summaries, and between inspections. Default: as in zoo train."
    flags.DEFINE_integer("record_every", None, records, 1, None, values)
    flags.DEFINE_bool("control", False, "Give neither run hooks, to see the noise.", values)
    shared_flags.define_reader(values)
    return command.run(
        "hook_overhead",
        __doc__,
        values,
        None,
        _benchmark,
        required=(),
        check=lambda _: cpu_settings.before_import(values.model),
    )


if __name__ == "__main__":
    sys.exit(main())
