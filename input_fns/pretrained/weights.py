"""Copies a Hugging Face model's safetensors into a TensorFlow checkpoint, under their own names."""

import os
from collections.abc import Iterator

import numpy as np
import safetensors
import tensorflow as tf

from input_fns.pretrained.hub import Repository

WEIGHTS = "pretrained.ckpt"

_WHOLE = "model.safetensors"
_TYPES = {"F64": tf.float64, "F32": tf.float32, "F16": tf.float16, "BF16": tf.bfloat16}


def copy(repository: Repository, directory: str) -> str:
    """As float32. Returns the checkpoint's name in the directory.

    Call it last, so that a model whose weights are in the Hub's cache has its small files there.
    """
    found = {}
    for file, content in _files(repository):
        try:
            stored = safetensors.deserialize(content)
        except safetensors.SafetensorError as error:
            raise repository.error(
                f"its {file} is damaged, or is only a Git LFS pointer; download it again"
            ) from error
        del content
        while stored:
            name, tensor = stored.pop()
            if tensor["dtype"] in _TYPES:
                values = np.frombuffer(tensor["data"], _TYPES[tensor["dtype"]].as_numpy_dtype)
                with tf.device("/cpu:0"):
                    found[name] = tf.constant(values.astype("f", copy=False), shape=tensor["shape"])
    tf.raw_ops.SaveV2(
        prefix=os.path.join(directory, WEIGHTS),
        tensor_names=list(found),
        shape_and_slices=[""] * len(found),
        tensors=list(found.values()),
    )
    return WEIGHTS


def _files(repository: Repository) -> Iterator[tuple[str, bytes]]:
    shards = repository.read_json(f"{_WHOLE}.index.json").get("weight_map", {}).values()
    for file in sorted({os.path.basename(shard) for shard in shards}) or [_WHOLE]:
        yield file, _required(repository, file)


def _required(repository: Repository, file: str) -> bytes:
    if (content := repository.read(file)) is None:
        raise repository.lacks(file, "load it in Transformers, and write it with save_pretrained")
    return content
