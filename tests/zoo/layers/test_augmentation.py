import numpy as np
import pytest
import tensorflow as tf

from tests.zoo.layers.graphs import graph
from zoo.layers.augmentation import augment

pytestmark = pytest.mark.both_versions
RANDOM = np.random.default_rng(0)


def augmented(images, **limits):
    with graph() as session:
        moved = augment(
            tf.constant(images), **{"shift": 0, "rotation": 0, "zoom": 0, "flip": False, **limits}
        )
        session.run(tf.compat.v1.global_variables_initializer())
        return session.run(moved)


def test_augmentation_stays_within_its_limits():
    image = RANDOM.random((7, 9, 3), np.float32)
    flipped = augmented(np.stack([image] * 20), flip=True)
    kinds = [(np.allclose(one, image), np.allclose(one, image[:, ::-1])) for one in flipped]
    assert set(kinds) == {(True, False), (False, True)}

    dots = np.zeros((200, 21, 21, 1), np.float32)
    dots[:, 10, 10] = 1
    for limits, farthest in (({"shift": 0.2}, 4.2), ({"rotation": 90, "zoom": 0.3}, 0)):
        columns = augmented(dots, **limits).sum(axis=(1, 3))
        moves = np.abs(columns @ np.arange(21) / columns.sum(1) - 10)
        assert moves.max() == pytest.approx(farthest, abs=0.1)
