"""Prints one JSON line for each input, in the order of the inputs."""

import json
import sys
from collections.abc import Sequence

from absl import flags

from zoo.cli import command, reader_flags, run_flags


def _predict(values: flags.FlagValues) -> None:
    from input_fns.opening import open_source
    from zoo.run.run import Run, options_for_later_data
    from zoo.serving.predictor import Predictor

    run = Run(values.model_dir)
    options = options_for_later_data(run.config["reader_options"], reader_flags.options(values))
    source = open_source(values.data, options, run.model.wants, "test")
    predictor = Predictor.of_run(run, values.checkpoint, values.weights)
    for batch in predictor.predict_source(source):
        print("\n".join(json.dumps(one, ensure_ascii=False) for one in batch), flush=True)


def main(arguments: Sequence[str] | None = None) -> int:
    values = flags.FlagValues()
    run_flags.define(values)
    flags.DEFINE_string(
        "data", None, "A file, a folder, a glob, tfds:NAME[:SPLIT], or - for stdin.", values
    )
    reader_flags.define(values)
    return command.run(
        "predict",
        __doc__,
        values,
        arguments,
        lambda _: _predict(values),
        lambda: run_flags.require(values, "model_dir", "data"),
    )


if __name__ == "__main__":
    sys.exit(main())
