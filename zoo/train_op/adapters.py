"""Low-rank adapters (LoRA; Hu et al., 2022) in a checkpoint. Only a training graph has them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

# Beside a layer's `kernel`, which acts as kernel + SCALE * down @ up.
DOWN, UP = "lora_down", "lora_up"
SCALE = 2.0


def is_adapter(name: str) -> bool:
    return name.endswith((f"/{DOWN}", f"/{UP}"))


def adapted_kernels(checkpoint: Any) -> list[str]:
    names = checkpoint.get_variable_to_shape_map()
    kernels = (name for name in names if name.endswith("/kernel"))
    return [name for name in kernels if name.removesuffix("kernel") + UP in names]


def merged(checkpoint: Any, name: str, averages: Mapping[str, str]) -> np.ndarray:
    """A variable's value, with its adapter if it has one. `averages` stand in for variables."""

    def read(name: str) -> np.ndarray:
        return np.asarray(checkpoint.get_tensor(averages.get(name, name)))

    layer = name.removesuffix("kernel")
    if layer == name or not checkpoint.has_tensor(layer + UP):
        return read(name)
    return read(name) + (SCALE * read(layer + DOWN)) @ read(layer + UP)
