import itertools

import numpy as np
import pytest
import tensorflow as tf

from tests.zoo.kernels.twins import assert_twins_agree, normal
from zoo.kernels import library
from zoo.kernels.product import matmul

pytestmark = [pytest.mark.both_versions, pytest.mark.usefixtures("kernels")]
TRANSPOSES = list(itertools.product([False, True], repeat=2))
# Around each size of a tile, a panel and a block.
SIZES = [0, 1, 2, 3, 5, 6, 7, 8, 9, 10, 15, 16, 17, 24, 32, 33, 129, 193, 257, 385, 530, 1100]


@pytest.mark.parametrize("transposed", TRANSPOSES)
def test_it_is_exact_on_whole_numbers_of_any_shape(transposed):
    random = np.random.default_rng(transposed)
    for trial in range(150):
        rows, depth, columns = random.choice(SIZES, 3)
        stack = [random.integers(0, 4)] if trial % 5 == 0 else []
        left, right, bias = (
            random.integers(-3, 4, shape).astype(np.float32)
            for shape in ([*stack, rows, depth], [*stack, depth, columns], trial % 2 * columns)
        )
        stored = [
            x.swapaxes(-1, -2) if t else x for x, t in zip((left, right), transposed, strict=True)
        ]
        found = library.ops().zoo_product(*stored, bias, [*transposed, trial % 3 == 0]).numpy()
        expected = left @ right + (bias if bias.size else 0)
        assert np.array_equal(found, expected), (stack, rows, depth, columns)


@pytest.mark.parametrize("transposed", TRANSPOSES)
def test_a_coarse_product_is_that_of_its_factors_rounded_to_bfloat16(transposed):
    if not library.gain_from_bfloat16():
        pytest.skip("needs a CPU that is faster in bfloat16")
    random = np.random.default_rng(0)
    left, right = (random.normal(size=shape).astype(np.float32) for shape in ([75, 531], [531, 99]))
    left[3, -1] = np.nan
    stored = [x.T if t else x for x, t in zip((left, right), transposed, strict=True)]
    found = library.ops().zoo_product(*stored, [], [*transposed, True])
    left, right = (x.astype(tf.bfloat16.as_numpy_dtype).astype(float) for x in (left, right))
    np.testing.assert_allclose(found, left @ right, atol=1e-4)


@pytest.mark.parametrize("transposed", TRANSPOSES)
@pytest.mark.parametrize("stack", [(), (3,)])
def test_its_gradients_are_those_of_matmul(transposed, stack):
    def build():
        left = normal(*stack, *[(11, 7), (7, 11)][transposed[0]])
        right = normal(*stack, *[(7, 19), (19, 7)][transposed[1]])
        bias = normal(19)
        y = matmul(left, right, bias, transpose_a=transposed[0], transpose_b=transposed[1])
        return y, [left, right, bias]

    assert_twins_agree(build, "ZooProduct")


def test_factors_that_do_not_fit_are_an_error_and_no_crash():
    with pytest.raises(tf.errors.InvalidArgumentError, match="a zoo kernel needs"):
        library.ops().zoo_product(tf.ones([2, 3]), tf.ones([4, 5]), [], [False] * 3)


@pytest.mark.parametrize("shape", [(0, 3), (1, 1), (1000, 130), (70_000, 2), (3, 4, 5)])
def test_the_sum_for_a_bias_is_exact_on_whole_numbers(shape):
    rows = np.random.default_rng(0).integers(-3, 4, shape).astype(np.float32)
    found = library.ops().zoo_sum_all_rows(rows)
    assert np.array_equal(found, rows.reshape(-1, shape[-1]).sum(axis=0))
