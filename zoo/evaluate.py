"""Scores a run on labelled data."""

import json
import sys
from collections.abc import Sequence

from absl import flags

from zoo import api
from zoo.cli import command, shared_flags


def _evaluate(values: flags.FlagValues, _: list[str]) -> None:
    options, weights = shared_flags.reader_options(values), (values.checkpoint, values.weights)
    metrics, head = api.evaluate(values.model_dir, values.data, options, *weights)
    print(json.dumps(metrics) if values.json else head.tables(metrics))


def main(arguments: Sequence[str] | None = None) -> int:
    values = flags.FlagValues()
    shared_flags.define_run(values)
    flags.DEFINE_string("data", None, "A file, a folder, a glob or tfds:NAME[:SPLIT].", values)
    flags.DEFINE_bool("json", False, "Print one JSON object in place of the tables.", values)
    shared_flags.define_reader(values)
    return command.run("evaluate", __doc__, values, arguments, _evaluate, ("model_dir", "data"))


if __name__ == "__main__":
    sys.exit(main())
