"""`zoo predict --count`: new images, as files."""

import os
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from zoo.base.errors import ZooError
from zoo.display.json_values import to_json
from zoo.heads.head import Json
from zoo.serving.predictor import Predictor

_BATCH = 256


def draw(predictor: Predictor, count: int, seed: int, folder: str) -> Iterator[list[Json]]:
    """Writes the images, which take the categories in turn, and says what each one is."""
    drawer = predictor.drawer()
    if tf.io.gfile.exists(folder) and not tf.io.gfile.isdir(folder):
        raise ZooError(f"--output={folder}: is a file; name a folder")
    tf.io.gfile.makedirs(folder)
    if any(name.endswith(".png") for name in tf.io.gfile.listdir(folder)):
        raise ZooError(f"--output={folder}: has images already, which could be lost; name another")
    for start in range(0, count, _BATCH):
        numbers = np.arange(start, min(count, start + _BATCH))
        drawn = drawer((seed % 2**31 << 32) + numbers, numbers)
        labels, codes = (to_json(name, drawn[name]) for name in ("label", "codes"))
        batch = []
        for number, file, label, own in zip(
            numbers, drawn["image_bytes"], labels, codes, strict=True
        ):
            path = os.path.join(folder, f"{number + 1:0{len(str(count))}}-category{label}.png")
            with tf.io.gfile.GFile(path, "wb") as written:
                written.write(file)
            batch.append({"file": path, "label": label, "codes": own})
        yield batch
