"""What it takes to write a network in one format, and to run it."""

import abc
import dataclasses
import importlib.util
from collections.abc import Callable, Mapping
from typing import ClassVar

import numpy as np

from input_fns.registry import Registered
from zoo.base.errors import ZooError
from zoo.exports.portable.lowering import Lowering

Runtime = Callable[[Mapping[str, np.ndarray]], dict[str, np.ndarray]]


@dataclasses.dataclass(frozen=True)
class Format(Registered, abc.ABC):
    """It is registered under its value of `--format`, which is also the name of its extra."""

    title: ClassVar[str]
    file: ClassVar[str]
    runtime: ClassVar[str]  # the package that a client needs
    modules: ClassVar[tuple[str, ...]]  # that its extra brings
    lowering: ClassVar[Lowering]
    shares_names: ClassVar[bool] = True  # whether an input and an output may have the same one

    def __post_init__(self) -> None:
        if not all(map(importlib.util.find_spec, self.modules)):
            raise ZooError(
                f"--format={self.name} needs more packages; in your clone of Estimator Zoo, run "
                f"pip install '.[{self.name}]'"
            )

    @abc.abstractmethod
    def convert(self, saved_model: str, path: str) -> None:
        """Writes the default signature. The first line of an error should say what is wrong."""

    @abc.abstractmethod
    def quantize(self, saved_model: str, path: str) -> None:
        """Replaces what `convert` wrote by the same with weights of 8 bits."""

    @abc.abstractmethod
    def loader(self) -> Callable[[str], Runtime]:
        """A function for the client. Strings are arrays of objects, `str` going in."""
