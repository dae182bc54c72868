"""Prints one JSON line for each input, in the order of the inputs."""

import logging
import os
from collections.abc import Sequence

from absl import flags

from zoo import api
from zoo.base.errors import ZooError
from zoo.cli import command, shared_flags
from zoo.heads.sampling import Sampling

_SAMPLING = {
    "length": "How many words or characters to add.",
    "temperature": "Below 1 favours the likelier tokens, and 0 always takes the likeliest.",
    "top_k": "Draws from this many of the likeliest tokens; 0 is all.",
    "top_p": "Draws from the fewest likeliest tokens whose probabilities add up to this.",
    "seed": "Another seed gives another continuation, or other images.",
}

_log = logging.getLogger("zoo.predict")


def _sampling(values: flags.FlagValues) -> Sampling | None:
    """Any of its flags asks for a continuation."""
    if not (values.generate or any(values[name].present for name in _SAMPLING)):
        return None
    return Sampling(**{name: values[name].value for name in _SAMPLING})


def _check(values: flags.FlagValues) -> None:
    if values.count:
        others = ("data", "top", "top_label", "explain", "embed", "generate", *_SAMPLING)
        for name in (name for name in others if values[name].present and name != "seed"):
            raise ZooError(f"--count draws new images, so it does not go with --{name}")
        if values.output in (None, "", "-"):
            raise ZooError("--count needs a folder for the images, as in --output=drawn")
    elif not values.data:
        raise ZooError(f"--data is required: {values['data'].help.lower().rstrip('.')}")
    if _sampling(values) and values.embed:
        raise ZooError("--embed does not go with --generate or its settings; choose one")
    if (values.top or values.explain) and (values.embed or _sampling(values)):
        raise ZooError("--top and --explain do not go with --embed or --generate; choose one")
    if values.top_label is not None and not (values.top or values.explain):
        raise ZooError("--top_label is for --top or --explain; add one of those")


def _predict(values: flags.FlagValues, _: list[str]) -> None:
    from zoo.run import cpu_settings
    from zoo.serving import drawing, output

    cpu_settings.keep_freed_memory()
    chosen = values.model_dir, values.checkpoint, values.weights
    predictor = api.predictor_of(*chosen, for_bulk=not values.explain)
    path = None if values.output in (None, "-") else os.path.expanduser(values.output)
    if values.count:
        for drawn in drawing.draw(predictor, values.count, values.seed, str(path)):
            print(output.json_lines(drawn), end="", flush=True)
        return
    answer = predictor.embedder() if values.embed else None
    if sampling := _sampling(values):
        answer = predictor.generator(sampling)
    batches = api.predict(
        predictor,
        values.data,
        shared_flags.reader_options(values),
        answer,
        path,
        top=values.top,
        label=values.top_label,
        explained_by=values.model_dir if values.explain else None,
    )
    if path is not None:
        count = output.write(path, batches)
        _log.info("Wrote %s prediction%s to %s", f"{count:,}", "s" * (count != 1), path)
        return
    for batch in batches:
        print(output.json_lines(batch), end="", flush=True)


def main(arguments: Sequence[str] | None = None) -> int:
    values = flags.FlagValues()
    shared_flags.define_run(values, "The run folder, or an export.")
    flags.DEFINE_string(
        "data", None, "A file, a folder, a glob, tfds:NAME[:SPLIT], or - for stdin.", values
    )
    flags.DEFINE_string(
        "output", None, "A .jsonl, .csv or, for trees, .conllu file. Default: stdout.", values
    )
    flags.DEFINE_bool("explain", False, "Add what each column contributes.", values)
    flags.DEFINE_integer(
        "top", None, "Keep only this many rows, the highest first.", 1, None, values
    )
    flags.DEFINE_string("top_label", None, "The label whose probability to rank by.", values)
    flags.DEFINE_integer(
        "count", None, "Draw this many images, into the folder --output.", 1, 10**6, values
    )
    flags.DEFINE_bool("embed", False, "Print each text's embedding instead.", values)
    flags.DEFINE_bool("generate", False, "Continue each text, as the next five do too.", values)
    for name, text in _SAMPLING.items():
        default = getattr(Sampling, name)
        define = flags.DEFINE_integer if isinstance(default, int) else flags.DEFINE_float
        define(name, default, text, flag_values=values)
    shared_flags.define_reader(values)
    return command.run("predict", __doc__, values, arguments, _predict, ("model_dir",), _check)


if __name__ == "__main__":
    command.leave(main())
