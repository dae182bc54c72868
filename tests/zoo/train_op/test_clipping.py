import numpy as np
import pytest

from tests.zoo.train_op.reference import BIAS, KERNEL, TABLE, Trainer, norm
from tests.zoo.train_op.toy import INITIAL, Toy, assert_close, batches
from zoo.hparams.train_op import TrainOpHParams, VariableGroup

MODES = ["global_norm", "norm", "value", "none"]


def clipped_steps(data, sparse=True, **settings):
    """Checks the weights and the signals against NumPy, and says which steps were clipped."""
    hparams = TrainOpHParams(optimizer="sgd", learning_rate=0.05, **settings)
    toy, trainer = Toy(hparams, sparse), Trainer(INITIAL, hparams, sparse)
    clipped = []
    for batch in data:
        seen = toy.run(batch)
        trainer.step(batch)
        before, after = norm(trainer.gradients.values()), norm(trainer.clipped.values())
        assert_close(seen, {"norm_before_clipping": before, "norm_after_clipping": after})
        assert seen["clipped"] == (after < before - 1e-9)
        clipped.append(bool(seen["clipped"]))
    assert_close(toy.state(), trainer.weights)
    return clipped


@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
@pytest.mark.parametrize("clip", MODES)
def test_every_clip_mode_matches_numpy(clip, sparse):
    clipped = clipped_steps(batches(25), sparse, clip=clip, clip_threshold=1.2)
    assert set(clipped) == ({False} if clip == "none" else {False, True})


@pytest.mark.parametrize("clip", MODES[:3])
def test_repeated_indices_are_clipped_as_their_dense_sum(clip):
    data = [batch | {"ids": np.array([2, 2, 5, 2])} for batch in batches(3)]
    assert all(clipped_steps(data, clip=clip, clip_threshold=0.05))


@pytest.mark.parametrize(
    "own", [{"clip": "value", "clip_threshold": 0.1}, {"clip_threshold": 0.3}, {"clip": "none"}]
)
def test_a_group_has_its_own_clip_rate_and_gradient_scale(own):
    groups = (
        VariableGroup(pattern=KERNEL, **own),
        VariableGroup(pattern=TABLE, gradient_scale=7.0),
        VariableGroup(pattern=BIAS, learning_rate_factor=0.2),
    )
    assert any(clipped_steps(batches(10), clip_threshold=1.0, groups=groups))


def test_a_variable_belongs_to_the_first_group_that_matches():
    groups = [
        {"pattern": "bias", "learning_rate_factor": 0},
        {"pattern": "logits", "learning_rate_factor": 2},
    ]
    state = Toy({"groups": groups}).train(batches(1))
    np.testing.assert_array_equal(state[BIAS], INITIAL[BIAS])
    np.testing.assert_allclose(np.abs(state[KERNEL] - INITIAL[KERNEL]), 2e-3, rtol=1e-3)
