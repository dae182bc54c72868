import numpy as np
import pytest
import tensorflow as tf

from input_fns.features.number import Bins, piecewise_linear
from tests.zoo.kernels.twins import assert_twins_agree, normal, outcome
from zoo.kernels import library
from zoo.kernels.fused import attend
from zoo.kernels.product import matmul
from zoo.layers import crf
from zoo.layers.activation import gelu
from zoo.layers.attention import self_attention
from zoo.layers.columns import Columns
from zoo.layers.convolution import pooled_convolution
from zoo.layers.dropout import dropout
from zoo.layers.fourier_convolution import convolve
from zoo.layers.gru import bidirectional_gru
from zoo.layers.lstm import Lstm, bidirectional_lstm
from zoo.layers.normalisation import layer_norm
from zoo.layers.packing import Packing
from zoo.layers.softmax_loss import softmax_cross_entropy
from zoo.layers.transformer import Transformer

pytestmark = pytest.mark.usefixtures("kernels")
MANY_LENGTHS = np.random.default_rng(0).integers(0, 9, 530).tolist()


def of_one(function, *shape, scale=1.0):
    def build():
        x = normal(*shape, scale=scale)
        return function(x), [x]

    return build


@pytest.mark.parametrize("shape", [(0, 4), (3, 5), (301, 7, 19)])
def test_dropout_has_the_very_mask_of_stock_ops(shape):
    build = of_one(lambda x: dropout(x, 0.3, True, "layer"), *shape)
    assert_twins_agree(build, "ZooDropout", tolerance=0)


def test_gelu_agrees_far_into_both_tails():
    assert_twins_agree(of_one(gelu, 400, 77, scale=4), "ZooGelu", tolerance=5e-7)


@pytest.mark.parametrize("readers", [1, 2])
def test_products_of_a_gelu_agree(readers):
    def build():
        x, kernels = normal(90, 33), [normal(33, 7, seed=seed) for seed in range(readers)]
        y = gelu(x)
        return sum(matmul(y, kernel) for kernel in kernels), [x, *kernels]

    assert_twins_agree(build, "ZooGeluGradient")


def test_a_step_keeps_no_gelu_for_its_product_and_takes_its_gradient_once():
    with tf.Graph().as_default():
        library.allow()
        x, kernel = normal(9, 4), normal(4, 3)
        y = gelu(x)
        sums = [*map(tf.reduce_sum, tf.gradients(matmul(y, kernel), [x, kernel]))]
        options = tf.compat.v1.RunOptions(output_partition_graphs=True)
        with tf.compat.v1.Session() as session:
            session.run(sums, {x: np.ones([9, 4])}, options, ran := tf.compat.v1.RunMetadata())
    assert len(y.consumers()) == 1
    assert [node.op for node in ran.partition_graphs[0].node].count("ZooGeluGradient") == 1


@pytest.mark.parametrize("rows", [0, 1, 700])
def test_layer_norm_agrees(rows):
    build = of_one(lambda x: layer_norm(x + 3, 1e-5, "norm"), rows, 45)
    assert_twins_agree(build, "ZooLayerNorm")


@pytest.mark.parametrize("scale", [1, 30])
def test_the_softmax_loss_agrees(scale):
    def build():
        inputs = [normal(90, 12, scale=scale), normal(333, 12), normal(333)]
        return softmax_cross_entropy(*inputs, tf.range(90) * 3), inputs

    assert_twins_agree(build, "ZooSoftmaxLoss", tolerance=2e-5)


@pytest.mark.parametrize(
    ("layer", "op"), [(bidirectional_gru, "ZooGru"), (bidirectional_lstm, "ZooLstm")]
)
@pytest.mark.parametrize(
    ("lengths", "units"),
    [([2, 0, 7, 1, 2], 5), ([0, 0], 3), (MANY_LENGTHS, 75), ([40] + [1] * 9, 8)],
)
def test_recurrent_layers_agree(layer, op, lengths, units):
    build = of_one(lambda x: layer(x, tf.constant(lengths), units, "layer"), sum(lengths), 6)
    assert_twins_agree(build, op)


@pytest.mark.parametrize(
    ("layer", "op"), [(bidirectional_gru, "ZooGru"), (bidirectional_lstm, "ZooLstm")]
)
def test_in_bfloat16_they_round_more_coarsely_only_where_that_is_faster(layer, op):
    build = of_one(lambda x: layer(x, tf.constant([9, 0, 4]), 53, "layer"), 13, 6)
    assert_twins_agree(build, op, 1e-2, "bfloat16")
    exact, asked = (outcome(build, True, precision)[0][0] for precision in ("float32", "bfloat16"))
    assert np.array_equal(exact, asked) != library.gain_from_bfloat16()


@pytest.mark.parametrize(
    ("shape", "taps"),
    [((5, 14, 14, 32), 5), ((1, 7, 10, 3), 4), ((70, 4, 5, 16), 3), ((0, 5, 5, 2), 3)],
)
def test_a_convolution_by_fourier_transforms_agrees(shape, taps):
    def build():
        x, kernel = (
            normal(*shape),
            tf.reshape(normal(taps**2, shape[3], 9), [taps, taps, shape[3], 9]),
        )
        return convolve(x, kernel), [x, kernel]

    assert_twins_agree(build, "ZooLineConvolution")


def test_an_lstm_agrees_from_a_given_state():
    def through(x):
        y, (cell, output) = Lstm(6, 21, "lstm")(x, (normal(14, 21), normal(14, 21, seed=1)))
        return y + cell - output

    assert_twins_agree(of_one(through, 5, 14, 6), "ZooLstm")


@pytest.mark.parametrize("rate", [0.0, 0.25])
@pytest.mark.parametrize("kind", ["plain", "first_only", "causal"])
def test_a_transformer_agrees_with_the_same_dropout_of_attention(kind, rate):
    lengths = None if kind == "causal" else [3, 21, 1, 9]
    settings = {"attention_dropout": rate, "causal": kind == "causal"}
    stack = Transformer(layers=2, heads=3, intermediate_size=20, **settings)

    def through(x):
        packing = Packing(4, tf.constant(21), lengths)
        return stack(packing.pack(x), packing, True, first_only=kind == "first_only")

    assert_twins_agree(of_one(through, 4, 21, 18), "ZooAttention")


def test_attention_rounds_more_coarsely_in_bfloat16_only_where_that_is_faster():
    def build():
        x = normal(2 * 67, 100)
        return self_attention(x, Packing(2, 67), 2, 0.0, True), [x]

    def alone(precision):
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            library.allow(precision)
            x, rows = normal(67, 50), tf.constant([67])
            settings = {"heads": 1, "factor": 0.02, "dropout_seed": None, "dropout_rate": 0.0}
            return session.run(attend(x, x, x, rows=(rows, rows), padded=(67, 67), **settings))

    assert_twins_agree(build, "ZooAttention", 2e-2, "bfloat16")
    assert np.array_equal(alone("float32"), alone("bfloat16")) != library.gain_from_bfloat16()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(
    "layer",
    [
        gelu,
        lambda x: dropout(x, 0.99, True, "layer"),
        lambda x: layer_norm(x, 1e-5, "norm"),
        lambda x: bidirectional_gru(x - x, tf.constant([4]), 9, "gru"),
        lambda x: bidirectional_lstm(x - x, tf.constant([4]), 9, "lstm"),
        lambda x: softmax_cross_entropy(x, normal(20, 9), normal(20), tf.range(4)),
    ],
    ids=["gelu", "dropout", "layer_norm", "gru", "lstm", "softmax"],
)
def test_no_kernel_hides_a_value_that_is_not_finite(layer, bad):
    (y, _, *_), _ = outcome(of_one(lambda x: layer(x + np.float32([bad, *[0] * 8])), 4, 9), True)
    assert not np.isfinite(y).all()


@pytest.mark.parametrize(
    ("shape", "filters", "size", "pool"),
    [((19, 9, 8, 1), 32, 5, 2), ((3, 7, 10, 3), 5, 4, 3), ((2, 2, 1, 3), 9, 3, 1)],
)
def test_the_first_convolution_and_its_pooling_agree(shape, filters, size, pool):
    def build():
        x = normal(*shape)
        return pooled_convolution(x, filters, size, pool, True, "conv", is_first=True), []

    assert_twins_agree(build, "ZooFirstConvolution")


@pytest.mark.parametrize("scale", [1, 40])
def test_the_crf_agrees_even_where_moves_are_forbidden(scale):
    random = np.random.default_rng(0)
    forbidden = crf.FORBIDDEN * (np.arange(49).reshape(7, 7) % 7 == 6).astype(np.float32)
    states, length = random.integers(0, 6, (19, 11)), random.integers(0, 12, 19)

    def build():
        scores, moves = normal(19, 11, 7, scale=scale), tf.ensure_shape(normal(7, 7), [7, 7])
        return crf.log_likelihood(scores, moves + forbidden, states, length), [scores, moves]

    assert_twins_agree(build, "ZooCrf")


@pytest.mark.parametrize("is_encoded", [True, False])
def test_a_dense_layer_agrees_on_binned_numbers_and_on_any_others(is_encoded):
    random = np.random.default_rng(0)
    numbers = random.normal(size=(150, 3)).round(1).astype(np.float32)
    numbers[::7, 1] = np.nan
    fitted = [
        Bins(np.linspace(-2, 2, n + 1), random.random(n), has_missing=n == 21) for n in (81, 21, 1)
    ]

    def build():
        x = piecewise_linear(tf.constant(numbers), fitted) if is_encoded else normal(9, 104)
        return Columns([x], fitted).dense(37, "dense", bias=True), []

    assert_twins_agree(build, "ZooBinsProduct")
