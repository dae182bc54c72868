"""Writes a run's model for TF Serving, ONNX Runtime or LiteRT, and prints its folder."""

import logging
import os
import shlex
import sys
from collections.abc import Sequence

from absl import flags

from zoo import api
from zoo.base.errors import ZooError
from zoo.cli import command, shared_flags
from zoo.serve import DEFAULT_NAME, DEFAULT_PORT

_SAVED_MODEL = "saved_model"
_FORMATS = [_SAVED_MODEL, "onnx", "litert"]
_DATA_FORMAT = "data_format"  # the reader flag that is --format elsewhere

_log = logging.getLogger("zoo.export")


def _check(values: flags.FlagValues) -> None:
    for name in ("quantize", "data") if values.format == _SAVED_MODEL else ():
        if values[name].value:
            others = " or ".join(f"--format={one}" for one in _FORMATS[1:])
            raise ZooError(f"--{name} does not go with a SavedModel; add {others}")


def _export(values: flags.FlagValues, _: list[str]) -> None:
    from zoo.storage.versions import curl_command

    base = os.path.expanduser(values.export_dir) if values.export_dir else None
    chosen = (values.model_dir, values.checkpoint, values.weights, base)
    if values.format != _SAVED_MODEL:
        options = shared_flags.reader_options(values, _DATA_FORMAT)
        version = api.convert(
            *chosen, values.format, quantize=values.quantize, data=values.data, options=options
        )
        print(version, flush=True)
        _log.info("%s says how to use it.", os.path.join(version, "README.md"))
        return
    version = api.export(*chosen)
    print(version, flush=True)
    if curl := curl_command(version, f"http://127.0.0.1:{DEFAULT_PORT}/v1/models/{DEFAULT_NAME}"):
        serve = f"{command.python()} -m zoo.serve --model_dir={shlex.quote(version)}"
        _log.info("Serve it:\n  %s\nThen, in another terminal:\n  %s", serve, curl)


def main(arguments: Sequence[str] | None = None) -> int:
    values = flags.FlagValues()
    shared_flags.define_run(values)
    flags.DEFINE_string(
        "export_dir",
        None,
        "Gets the next numbered version. Default: the run's export/, onnx/ or litert/.",
        values,
    )
    flags.DEFINE_enum("format", _SAVED_MODEL, _FORMATS, f"One of {', '.join(_FORMATS)}.", values)
    flags.DEFINE_bool("quantize", False, "Store the weights in 8 bits.", values)
    flags.DEFINE_string("data", None, "Labelled data, to show the change in the score.", values)
    shared_flags.define_reader(values, _DATA_FORMAT)
    return command.run("export", __doc__, values, arguments, _export, check=_check)


if __name__ == "__main__":
    sys.exit(main())
