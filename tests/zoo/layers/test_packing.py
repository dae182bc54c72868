import numpy as np
import pytest

from zoo.layers.packing import Packing, pool

pytestmark = pytest.mark.both_versions
RANDOM = np.random.default_rng(0)
PADDED = RANDOM.normal(size=(4, 6, 3)).astype(np.float32)
LENGTHS = np.array([6, 2, 1, 0], np.int32)


def test_pooling_ignores_padding_and_gives_zeros_for_nothing():
    rows = [row[:length] for row, length in zip(PADDED[:3], LENGTHS, strict=False)]
    expected = [*(np.r_[row.mean(0), row.max(0)] for row in rows), np.zeros(6)]
    np.testing.assert_allclose(
        pool(Packing.without_padding(PADDED, LENGTHS).pack(PADDED), LENGTHS, "both"),
        expected,
        atol=1e-6,
    )
