"""The flags that choose a run and its weights."""

from absl import flags

from zoo.base.errors import ZooError


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("model_dir", None, "The run folder.", values)
    flags.DEFINE_enum("checkpoint", "best", ["best", "latest"], "Which checkpoint.", values)
    flags.DEFINE_enum("weights", "averaged", ["averaged", "raw"], "Which of its weights.", values)


def require(values: flags.FlagValues, *names: str) -> None:
    for name in names:
        if not values[name].value:
            raise ZooError(f"--{name} is required: {values[name].help.lower().rstrip('.')}")
