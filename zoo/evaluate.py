"""Scores a run on labelled data, or an agent on fresh episodes."""

import json
from collections.abc import Sequence

from absl import flags

from zoo import api
from zoo.cli import command, shared_flags


def _evaluate(values: flags.FlagValues, _: list[str]) -> None:
    options, weights = shared_flags.reader_options(values), (values.checkpoint, values.weights)
    played = (values.episodes, values.seed)
    metrics, head = api.evaluate(values.model_dir, values.data or None, options, *weights, *played)
    print(json.dumps(metrics) if values.json else head.tables(metrics))


def main(arguments: Sequence[str] | None = None) -> int:
    values = flags.FlagValues()
    shared_flags.define_run(values)
    text = "A file, a folder, a glob or tfds:NAME[:SPLIT]. For an agent, gym:NAME or nothing."
    flags.DEFINE_string("data", None, text, values)
    flags.DEFINE_integer("episodes", None, "For an agent to play. Default: 100.", 1, 10**6, values)
    flags.DEFINE_integer("seed", None, "Chooses those episodes. Default: 0.", 0, 2**31 - 1, values)
    flags.DEFINE_bool("json", False, "Print one JSON object in place of the tables.", values)
    shared_flags.define_reader(values)
    return command.run("evaluate", __doc__, values, arguments, _evaluate)


if __name__ == "__main__":
    command.leave(main())
