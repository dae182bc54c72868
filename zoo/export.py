"""Writes a run's model as a SavedModel for TF Serving, and prints its folder."""

import os
import sys
from collections.abc import Sequence

from absl import flags

from zoo.cli import command, run_flags


def _export(values: flags.FlagValues) -> None:
    from zoo.run.run import Run
    from zoo.serving import exporting

    run = Run(values.model_dir)
    base = os.path.expanduser(values.export_dir) if values.export_dir else None
    with run.snapshot(values.checkpoint) as checkpoint:
        print(exporting.export(run, checkpoint, values.weights, base))


def main(arguments: Sequence[str] | None = None) -> int:
    values = flags.FlagValues()
    run_flags.define(values)
    flags.DEFINE_string(
        "export_dir", None, "Gets the next numbered version. Default: the run's export/.", values
    )
    return command.run(
        "export",
        __doc__,
        values,
        arguments,
        lambda _: _export(values),
        lambda: run_flags.require(values, "model_dir"),
    )


if __name__ == "__main__":
    sys.exit(main())
