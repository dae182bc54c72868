import numpy as np
import pytest
import tensorflow as tf

from zoo.layers.convolution import pooled_convolution
from zoo.layers.fourier_convolution import convolve


@pytest.mark.both_versions
@pytest.mark.parametrize(
    ("height", "width", "taps"), [(14, 14, 5), (7, 10, 3), (6, 5, 4), (1, 2, 7), (3, 3, 1)]
)
def test_it_equals_the_direct_convolution_and_so_do_its_gradients(height, width, taps):
    random = np.random.default_rng(0)
    x, kernel, upstream = (
        tf.constant(random.normal(size=shape), tf.float32)
        for shape in ([2, height, width, 3], [taps, taps, 3, 4], [2, height, width, 4])
    )
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([x, kernel])
        both = convolve(x, kernel), tf.nn.conv2d(x, kernel, 1, "SAME")
    ours, direct = ([y, *tape.gradient(y, [x, kernel], upstream)] for y in both)
    for found, expected in zip(ours, direct, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("channels", "training", "coarse", "is_direct"),
    [
        (32, True, True, False),
        (1, True, True, True),
        (32, False, True, True),
        (32, True, False, True),
    ],
)
def test_only_coarse_training_on_many_channels_uses_it(channels, training, coarse, is_direct):
    if tf.config.list_physical_devices("GPU"):
        pytest.skip("a GPU always convolves directly")
    with tf.Graph().as_default() as graph:
        pooled_convolution(
            tf.zeros([2, 14, 14, channels]), 64, 5, 2, training, "conv", coarse=coarse
        )
    assert ("Conv2D" in {op.type for op in graph.get_operations()}) == is_direct
