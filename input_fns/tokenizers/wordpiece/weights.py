"""Turns a Hugging Face BERT's safetensors into a TensorFlow checkpoint, under our names."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import safetensors
import tensorflow as tf

from input_fns.tokenizers.wordpiece.hub import Repository

_TYPES = {"F64": tf.float64, "F32": tf.float32, "F16": tf.float16, "BF16": tf.bfloat16}
_OLD_NAMES = {"gamma": "weight", "beta": "bias"}


def convert(repository: Repository, architecture: Mapping[str, Any], prefix: str) -> None:
    """The encoder must be whole. The pooler and the masked-word head are kept if they are there."""
    hidden, wide = architecture["hidden_size"], architecture["intermediate_size"]
    weights = _Weights(repository)
    for ours, theirs, rows in (
        ("words", "word", "vocab_size"),
        ("positions", "position", "positions"),
        ("segments", "token_type", "segments"),
    ):
        table = weights.take(f"embeddings.{theirs}_embeddings.weight", architecture[rows], hidden)
        weights.ours[f"bert/embeddings/{ours}/table"] = table
    weights.norm("bert/embeddings/norm", "embeddings.LayerNorm", hidden)
    for index in range(architecture["layers"]):
        ours, theirs = f"bert/layer{index + 1}", f"encoder.layer.{index}"
        parts = [f"{theirs}.attention.self.{part}" for part in ("query", "key", "value")]
        weights.dense(f"{ours}/attention/qkv", parts, hidden, hidden)
        inner, outer = f"{theirs}.attention.output", f"{theirs}.output"
        weights.dense(f"{ours}/attention/output", [f"{inner}.dense"], hidden, hidden)
        weights.norm(f"{ours}/attention/norm", f"{inner}.LayerNorm", hidden)
        widening = [f"{theirs}.intermediate.dense"]
        weights.dense(f"{ours}/feed_forward/intermediate", widening, hidden, wide)
        weights.dense(f"{ours}/feed_forward/output", [f"{outer}.dense"], wide, hidden)
        weights.norm(f"{ours}/feed_forward/norm", f"{outer}.LayerNorm", hidden)
    if "pooler.dense.weight" in weights.theirs:
        weights.dense("pooler", ["pooler.dense"], hidden, hidden)
    if "cls.predictions.bias" in weights.theirs:
        weights.dense("masked/transform", ["cls.predictions.transform.dense"], hidden, hidden)
        weights.norm("masked/norm", "cls.predictions.transform.LayerNorm", hidden)
        bias = weights.take("cls.predictions.bias", architecture["vocab_size"])
        weights.ours["masked/bias"] = bias
    names = list(weights.ours)
    tensors = [tf.constant(weights.ours.pop(name)) for name in names]
    whole = [""] * len(names)
    tf.raw_ops.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=whole, tensors=tensors)


class _Weights:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        content = repository.read("model.safetensors")
        if content is None:
            advice = "load it in Transformers, and write it as one file with save_pretrained"
            raise repository.lacks("model.safetensors", advice)
        try:
            stored = safetensors.deserialize(content)
        except safetensors.SafetensorError as error:
            raise repository.error(
                "its model.safetensors is damaged, or is only a Git LFS pointer; download it again"
            ) from error
        self.theirs = {_modern(name): tensor for name, tensor in stored}
        self.ours: dict[str, np.ndarray] = {}

    def take(self, name: str, *shape: int) -> np.ndarray:
        tensor = self.theirs.pop(name, None)
        if tensor is None or tuple(tensor["shape"]) != shape or tensor["dtype"] not in _TYPES:
            raise self._repository.error(
                f"its weights lack {name} as floats of shape {list(shape)}, which its config.json "
                "calls for; check that both files are of one model"
            )
        values = np.frombuffer(tensor["data"], _TYPES[tensor["dtype"]].as_numpy_dtype)
        return values.astype(np.float32, copy=False).reshape(shape)

    def dense(self, ours: str, theirs: list[str], inputs: int, units: int) -> None:
        """Several layers on one input become one."""
        kernels = [self.take(f"{name}.weight", units, inputs) for name in theirs]
        self.ours[f"{ours}/kernel"] = np.concatenate(kernels).T
        self.ours[f"{ours}/bias"] = np.concatenate([self.take(f"{n}.bias", units) for n in theirs])

    def norm(self, ours: str, theirs: str, units: int) -> None:
        self.ours[f"{ours}/scale"] = self.take(f"{theirs}.weight", units)
        self.ours[f"{ours}/offset"] = self.take(f"{theirs}.bias", units)


def _modern(name: str) -> str:
    return re.sub(r"(gamma|beta)$", lambda old: _OLD_NAMES[old[0]], name.removeprefix("bert."))
