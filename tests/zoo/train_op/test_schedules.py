import numpy as np
import pytest
import tensorflow as tf

from zoo.base.errors import ZooError
from zoo.hparams.train_op import TrainOpHParams
from zoo.train_op.schedules import learning_rate

STEPS = np.arange(80)


def rates(**settings):
    hparams = TrainOpHParams(**settings)
    return np.array([learning_rate(hparams, tf.constant(step, tf.int64)) for step in STEPS])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "kind", ["constant", "exponential", "staircase", "linear", "polynomial", "cosine", "piecewise"]
)
def test_every_schedule_matches_numpy(kind, seed):
    rng = np.random.default_rng(seed)
    peak, rate, power = rng.uniform(0.1, 1), rng.uniform(0.2, 0.6), rng.uniform(0.5, 3)
    floor, warmup, length = peak * 0.04 * seed, 5 * seed, int(rng.integers(10, 30))
    t = np.maximum(STEPS - warmup, 0) / length
    left = np.clip(1 - t, 0, 1)
    expected = {
        "constant": np.full(len(STEPS), peak),
        "exponential": np.maximum(peak * rate**t, floor),
        "staircase": np.maximum(peak * rate ** np.floor(t), floor),
        "linear": np.interp(t, [0, 1], [peak, floor]),
        "polynomial": floor + (peak - floor) * left**power,
        "cosine": floor + (peak - floor) * np.sin(np.pi / 2 * left) ** 2,
        "piecewise": np.maximum(peak * rate ** np.searchsorted([20, 45], STEPS, "right"), floor),
    }[kind]
    expected[:warmup] *= np.arange(1, warmup + 1) / max(warmup, 1)
    actual = rates(
        lr_decay="exponential" if kind == "staircase" else kind,
        staircase=kind == "staircase",
        learning_rate=peak,
        min_learning_rate=floor,
        warmup_steps=warmup,
        decay_steps=length,
        decay_rate=rate,
        decay_power=power,
        boundary_steps=(20, 45),
    )
    np.testing.assert_allclose(actual, expected, 1e-6, 1e-9)


def test_noam_matches_the_transformer_paper():
    width, warmup, n = 512, 12, STEPS + 1
    paper = width**-0.5 * np.minimum(n**-0.5, n * warmup**-1.5)
    actual = rates(lr_decay="noam", warmup_steps=warmup, learning_rate=(width * warmup) ** -0.5)
    np.testing.assert_allclose(actual, paper, 1e-6)


def test_piecewise_takes_a_factor_for_each_boundary():
    actual = rates(lr_decay="piecewise", boundary_steps=(1, 3), boundary_factors=(0.5, 2))
    np.testing.assert_allclose(actual[:5], np.array([1, 0.5, 0.5, 2, 2]) * 1e-3, 1e-6)


@pytest.mark.parametrize(
    ("kind", "other_units", "in_steps"),
    [
        ("exponential", {"decay_epochs": 1.1}, {"decay_steps": 55}),
        ("constant", {"warmup_epochs": 0.2}, {"warmup_steps": 10}),
        ("piecewise", {"boundary_epochs": (0.14, 1.1)}, {"boundary_steps": (7, 55)}),
        ("cosine", {"warmup_fraction": 0.1}, {"warmup_steps": 6, "decay_steps": 54}),
    ],
)
def test_lengths_in_epochs_or_of_the_run_equal_lengths_in_steps(kind, other_units, in_steps):
    actual = rates(lr_decay=kind, staircase=True, steps_per_epoch=50, total_steps=60, **other_units)
    np.testing.assert_allclose(actual, rates(lr_decay=kind, staircase=True, **in_steps), 1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lr_decay": "cosine"}, "lr_decay=cosine needs a length"),
        ({"warmup_epochs": 1}, "warmup_epochs needs steps_per_epoch"),
        ({"warmup_fraction": 0.1}, "warmup_fraction needs total_steps"),
        ({"lr_decay": "linear", "decay_epochs": 2}, "decay_epochs needs steps_per_epoch"),
    ],
)
def test_a_schedule_without_its_length_says_what_to_set(settings, message):
    with pytest.raises(ZooError, match=message):
        rates(**settings)


def test_steps_override_epochs_with_a_warning(caplog):
    np.testing.assert_allclose(rates(warmup_steps=0, warmup_epochs=3), 1e-3, 1e-6)
    assert "warmup_epochs is ignored, as warmup_steps is set" in caplog.text
