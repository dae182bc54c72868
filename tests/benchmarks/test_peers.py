"""The benchmark is worth something only while the peers' networks are still ours."""

import dataclasses
import functools

import numpy as np
import pytest
import tensorflow as tf

from benchmarks.peers import choices
from benchmarks.train_speed import ours
from benchmarks.train_speed.workloads import WORKLOADS
from input_fns.batches import training_input_fn
from tests.optional import Optional
from zoo import models
from zoo.hparams import parsing
from zoo.run.request import TrainRequest

torch = Optional("torch")
torch_layers, torch_tagger, torch_training = (
    Optional(f"benchmarks.peers.pytorch.{name}") for name in ("layers", "tagger", "training")
)
keras_tagger, keras_training = (
    Optional(f"benchmarks.peers.keras3.{name}") for name in ("tagger", "training")
)

pytestmark = pytest.mark.xdist_group("peers")


@pytest.fixture
def keras_3():
    pytest.importorskip("keras", "3")


@pytest.fixture
def one_thread():
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)
    torch.set_flush_denormal(False)


@pytest.fixture(scope="module")
def workload(tmp_path_factory):
    table = tmp_path_factory.mktemp("data") / "table.csv"
    rows = (f"{i / 7},{'abc'[i % 3]},{'yes' if i % 3 else 'no'}" for i in range(300))
    table.write_text("\n".join(["number,kind,label", *rows]))

    @functools.cache
    def prepare(name):
        model = models.get(name)
        data = str(table) if name == "dnn_classifier" else model.offline_data
        extra = {"softmax_samples": 8} if name == "lm" else {}
        hparams = parsing.build(model.hparams, {**model.hparams_set("tiny"), **extra})
        request = TrainRequest(model=name, hparams=hparams, data=data)
        prepared = ours.prepare(request, tmp_path_factory.mktemp(name) / "run")
        return request, prepared, ours.job_for_peers(prepared, most_batches=1)

    return prepare


def our_parameters(prepared):
    run = prepared.run
    with tf.Graph().as_default():
        batches = training_input_fn(prepared.cached.training, run.schema, batch_size=2)()
        features, labels = tf.compat.v1.data.make_initializable_iterator(batches).get_next()
        tf.compat.v1.train.create_global_step()
        run.model.model_fn(features, labels, "eval", run.params())
        return sum(v.shape.num_elements() for v in tf.compat.v1.trainable_variables())


def steps(count):
    answers = iter([True] * (count - 1) + [False])
    return lambda _: next(answers)


@pytest.mark.parametrize("name", WORKLOADS)
def test_pytorchs_network_has_our_parameters_and_learns(workload, name, one_thread):
    _, prepared, job = workload(name)
    job = dataclasses.replace(job, choices=choices.chosen(name, "pytorch", []) - {"compile"})
    first, later = (torch_training.train(job, steps(count)) for count in (1, 8))
    assert first.parameters == our_parameters(prepared) and later.loss < first.loss


@pytest.mark.parametrize("name", WORKLOADS)
def test_keras_network_has_our_parameters_and_trains_them_all(workload, name, keras_3):
    _, prepared, job = workload(name)
    job = dataclasses.replace(job, choices=choices.chosen(name, "keras", []))
    network = keras_training.NETWORKS[name](job)
    with tf.GradientTape() as tape:
        loss = network(job.batches[0])
    assert all(x is not None for x in tape.gradient(loss, network.trainable_weights))
    assert keras_training.parameters(network) == our_parameters(prepared)


def test_our_side_stops_when_told(workload):
    request, prepared, _ = workload("dnn_classifier")
    parameters, checkpoint = ours.train(request, prepared, steps(3))
    assert checkpoint.step == 3 and ours.latency_milliseconds(prepared, checkpoint) > 0
    assert parameters == our_parameters(prepared)


def test_keras_stops_when_told(workload, keras_3):
    _, prepared, job = workload("dnn_classifier")
    assert keras_training.train(job, steps(3)).parameters == our_parameters(prepared)


def test_a_reversed_copy_gives_what_packed_sequences_give(workload):
    job = workload("tagger")[2]
    plain = torch_layers.Bidirectional(job, torch.nn.LSTM, 3, 4)
    packed = torch_layers.Bidirectional(
        dataclasses.replace(job, choices={"packed"}), torch.nn.LSTM, 3, 4
    )
    for source, target in zip(plain.parameters(), packed.parameters(), strict=True):
        target.data.copy_(source)
    x, length = torch.randn(2, 5, 3), torch.tensor([2, 5])
    present = torch.arange(5) < length[:, None]
    torch.testing.assert_close(plain(x, length)[present], packed(x, length)[present])


def test_both_crfs_give_what_pytorch_crf_gives(keras_3):
    reference = pytest.importorskip("torchcrf").CRF(4, batch_first=True)
    scores, labels, length = torch.randn(3, 5, 4), torch.randint(4, (3, 5)), torch.tensor([5, 1, 3])
    expected = -reference(scores, labels, torch.arange(5) < length[:, None], "token_mean").item()
    in_torch, in_keras = torch_tagger.Crf(4), keras_tagger.Crf(4)
    for name, weights in zip(("start", "end", "transitions"), reference.parameters(), strict=True):
        getattr(in_torch, name).data.copy_(weights)
        getattr(in_keras, name).assign(weights.detach().numpy())
    assert in_torch(scores, labels, length).item() == pytest.approx(expected, rel=1e-5)
    arrays = (scores.numpy(), labels.numpy(), length.numpy().astype(np.int32))
    assert float(in_keras(*arrays)) == pytest.approx(expected, rel=1e-5)
