import numpy as np
import pytest

from tests.zoo.train_op.reference import KERNEL, Trainer
from tests.zoo.train_op.toy import INITIAL, Toy, assert_close, batches
from zoo.hparams.train_op import TrainOpHParams
from zoo.train_op.averaging import average_name
from zoo.train_op.state import is_state


@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
def test_averages_equal_the_dense_formula_with_its_ramp(sparse):
    hparams = TrainOpHParams(learning_rate=0.05, ema_decay=0.6)  # the ramp ends at update 13
    toy, trainer, data = Toy(hparams, sparse), Trainer(INITIAL, hparams, sparse), batches(20)
    for batch in data:
        trainer.step(batch)
        assert_close(toy.train([batch]), {average_name(k): v for k, v in trainer.averages.items()})


def test_averages_start_from_weights_that_were_loaded_after_initialisation():
    toy = Toy({"learning_rate": 0, "ema_decay": 0.99})
    toy.load(KERNEL, np.full((3, 2), 7))
    np.testing.assert_array_equal(toy.train(batches(1))[average_name(KERNEL)], 7)


def test_the_builders_variables_are_known_by_name():
    toy = Toy({"accumulate_steps": 2, "ema_decay": 0.9, "optimizer": "yellowfin"})
    others = {name for name in toy.variables if not is_state(name)}
    assert others == {*INITIAL, "embedding/moving_mean", "global_step"}
