import pytest

from tests.zoo.train_op.reference import Trainer
from tests.zoo.train_op.toy import INITIAL, Toy, assert_close, batches
from zoo.hparams.patterns import matches
from zoo.hparams.train_op import TrainOpHParams


@pytest.mark.parametrize("sparse", [False, True], ids=["dense", "sparse"])
def test_l2_is_part_of_the_loss_and_of_the_clipped_gradient(sparse):
    hparams = TrainOpHParams(l2=0.3, learning_rate=0.02, clip_threshold=1.0)
    toy, trainer = Toy(hparams, sparse), Trainer(INITIAL, hparams, sparse)
    for batch in batches(10):
        trainer.step(batch)
        parts = {"data": trainer.loss, "l2": trainer.l2, "total": trainer.loss + trainer.l2}
        assert_close(toy.run(batch), parts)
    assert_close(toy.state(), trainer.weights)


def test_biases_and_norms_are_left_out_of_decay_by_default():
    left_out = [
        "conv1/bias",
        "fc/biases",
        "gru/recurrent_bias",
        "cls/predictions/output_bias",
        "bias_1",
        "norm1/scale",
        "norm1/offset",
        "bn/gamma",
        "bn/beta",
        "bert/embeddings/LayerNorm/weight",
        "block/layer_normalization_3/g",
    ]
    decayed = ["conv1/kernel", "embedding/table", "upscale/kernel", "unbiased/kernel"]
    patterns = TrainOpHParams().no_decay
    assert [name for name in left_out + decayed if matches(patterns, name)] == left_out
