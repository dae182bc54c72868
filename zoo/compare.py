"""Shows runs side by side: zoo compare RUN... With --data, says if the leader is really ahead."""

import json
import sys
from collections.abc import Sequence

from absl import flags

from zoo import api
from zoo.base.errors import ZooError
from zoo.cli import command, shared_flags
from zoo.display import comparison, terminal


def _check(values: flags.FlagValues, runs: Sequence[str]) -> None:
    if not runs:
        raise ZooError("name the run folders to compare, as in: zoo compare runs/a runs/b")
    if values.metric and not values.data:
        raise ZooError("--metric chooses what the bootstrap compares, which needs --data; add that")
    if not values.output.lower().endswith((".html", ".htm")):
        raise ZooError(f"--output={values.output}: is to be a web page; end its name with .html")


def _compare(values: flags.FlagValues, runs: Sequence[str]) -> None:
    options = shared_flags.reader_options(values)
    found = api.compare(runs, values.data, options, values.metric, values.output)
    if values.json:
        print(json.dumps(found))
        return
    rows = [row for _, group in comparison.rows(found["runs"]) for row in [[], *group]]
    print(terminal.side_by_side([run["run"] for run in found["runs"]], rows[1:]), end="\n\n")
    for line in (comparison.scored_on(values.data), *map(comparison.sentence, found["margins"])):
        print(terminal.printable(line))
    print(f"Page: {values.output}")


def main(arguments: Sequence[str] | None = None) -> int:
    values = flags.FlagValues()
    runs: list[str] = []
    flags.DEFINE_string("data", None, "Labelled data on which to score them all.", values)
    flags.DEFINE_string("metric", None, "The one to bootstrap. Default: suits the runs.", values)
    flags.DEFINE_string("output", "comparison.html", "Where to write the page.", values)
    flags.DEFINE_bool("json", False, "Print one JSON object in place of the table.", values)
    shared_flags.define_reader(values)
    return command.run(
        *("compare", __doc__, values, arguments),
        action=lambda values, _: _compare(values, runs),
        required=(),
        check=lambda values: _check(values, runs),
        take_words=runs.extend,
    )


if __name__ == "__main__":
    sys.exit(main())
