"""Writes a run's report.html, and prints its path. The run may still be going."""

import sys
from collections.abc import Sequence

from absl import flags

from zoo.cli import command


def _report(values: flags.FlagValues, _: list[str]) -> None:
    from zoo.reporting import write_report

    print(write_report(values.model_dir))


def main(arguments: Sequence[str] | None = None) -> int:
    values = flags.FlagValues()
    flags.DEFINE_string("model_dir", None, "The run folder.", values)
    return command.run("report", __doc__, values, arguments, _report)


if __name__ == "__main__":
    sys.exit(main())
