"""Scores a run on labelled data."""

import json
import sys
from collections.abc import Sequence

from absl import flags

from zoo.cli import command, reader_flags, run_flags
from zoo.display import terminal


def _evaluate(values: flags.FlagValues) -> None:
    from input_fns.opening import open_labelled
    from input_fns.prepare import cache_evaluation
    from zoo.run.run import Run, options_for_later_data

    run = Run(values.model_dir)
    options = options_for_later_data(run.config["reader_options"], reader_flags.options(values))
    opened = open_labelled(values.data, options, run.model.wants, "test")
    with run.snapshot(values.checkpoint) as checkpoint:
        metrics = run.evaluate(
            cache_evaluation(opened, run.schema), checkpoint.prefix, values.weights
        )
    print(json.dumps(metrics) if values.json else terminal.metrics_tables(metrics))


def main(arguments: Sequence[str] | None = None) -> int:
    values = flags.FlagValues()
    run_flags.define(values)
    flags.DEFINE_string("data", None, "A file, a folder, a glob or tfds:NAME[:SPLIT].", values)
    flags.DEFINE_bool("json", False, "Print one JSON object in place of the tables.", values)
    reader_flags.define(values)
    return command.run(
        "evaluate",
        __doc__,
        values,
        arguments,
        lambda _: _evaluate(values),
        lambda: run_flags.require(values, "model_dir", "data"),
    )


if __name__ == "__main__":
    sys.exit(main())
