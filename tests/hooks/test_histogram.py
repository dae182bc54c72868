import numpy as np
import pytest
import tensorflow as tf

from hooks.histogram import Histogram


@pytest.mark.both_versions
@pytest.mark.parametrize("size", [1, 7, 1000, 150_000])
def test_every_bucket_holds_the_values_between_its_limits(size):
    rng = np.random.default_rng(size)
    values = (rng.normal(size=size) * 10.0 ** rng.integers(-30, 30, size)).astype(np.float32)
    values[1::5] = 0
    proto = Histogram(values).to_proto()
    places = np.searchsorted(proto.bucket_limit, values.astype(np.float64))
    assert list(proto.bucket) == np.bincount(places).tolist()
    assert (proto.num, proto.min, proto.max) == (size, values.min(), values.max())
    assert proto.sum == pytest.approx(values.sum(dtype=np.float64))
    assert proto.sum_squares == pytest.approx(np.square(values, dtype=np.float64).sum())


def test_a_bucket_after_a_gap_stays_narrow():
    proto = Histogram(np.array([0.001, 50.0])).to_proto()
    assert (list(proto.bucket[-2:]), list(proto.bucket_limit[-2:])) == ([0, 1], [48, 52])


def test_non_finite_values_are_left_out_and_counted():
    histogram = Histogram(np.array([1.0, np.nan, -np.inf, np.inf, -3.0, 1e300]))
    assert (histogram.count, histogram.non_finite, histogram.sum) == (2, 4, -2)
    assert np.isnan(histogram.norm)
    assert sum(histogram.to_proto().bucket) == 2


def test_bfloat16_is_read_as_its_value():
    values = np.array([0.5, -2.0]).astype(tf.bfloat16.as_numpy_dtype)
    assert (Histogram(values).min, Histogram(values).max) == (-2.0, 0.5)


def test_magnitudes_are_quantiles_of_the_values_that_are_not_zero():
    values = np.random.default_rng(0).normal(size=5000)
    found = Histogram(values, zeros=10**6).magnitudes((0.05, 0.5, 1.0))
    assert found == pytest.approx(np.quantile(np.abs(values), (0.05, 0.5, 1.0)), rel=0.07)
    assert Histogram(np.zeros(4)).magnitudes((0.5,)) == []
