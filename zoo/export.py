"""Writes a run's model as a SavedModel for TF Serving, and prints its folder."""

import logging
import os
import shlex
import sys
from collections.abc import Sequence

from absl import flags

from zoo import api
from zoo.cli import command, shared_flags
from zoo.serve import DEFAULT_NAME, DEFAULT_PORT

_log = logging.getLogger("zoo.export")


def _export(values: flags.FlagValues, _: list[str]) -> None:
    from zoo.storage.versions import curl_command

    base = os.path.expanduser(values.export_dir) if values.export_dir else None
    version = api.export(values.model_dir, values.checkpoint, values.weights, base)
    print(version, flush=True)
    if curl := curl_command(version, f"http://127.0.0.1:{DEFAULT_PORT}/v1/models/{DEFAULT_NAME}"):
        serve = f"{command.python()} -m zoo.serve --model_dir={shlex.quote(version)}"
        _log.info("Serve it:\n  %s\nThen, in another terminal:\n  %s", serve, curl)


def main(arguments: Sequence[str] | None = None) -> int:
    values = flags.FlagValues()
    shared_flags.define_run(values)
    flags.DEFINE_string(
        "export_dir", None, "Gets the next numbered version. Default: the run's export/.", values
    )
    return command.run("export", __doc__, values, arguments, _export)


if __name__ == "__main__":
    sys.exit(main())
