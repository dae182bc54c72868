"""The benchmark is worth something only while the peers' networks are still ours."""

import dataclasses
import functools
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf

from benchmarks.peers import choices
from benchmarks.train_speed import ours
from benchmarks.train_speed.workloads import ORIGINAL, WORKLOADS
from input_fns.batches import training_input_fn
from tests import random_checkpoints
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

ALL = [pytest.param(name, marks=() if name in ORIGINAL else pytest.mark.slow) for name in WORKLOADS]
CHECKPOINTS = {"vision": "dinov2", "distilbert": "distilbert"}
EXTRA_HPARAMS = {
    "lm": {"softmax_samples": 8},
    "tabular": {"hidden": [32, 16]},
    "distilbert": {"learning_rate": 0.01},
    "vision": {"tune_blocks": "all", "augment": True, "image_size": 28, "hidden": [8]},
}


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
        model_name, folder = WORKLOADS[name].model or name, tmp_path_factory.mktemp(name)
        model = models.get(model_name)
        data = str(table) if name in ("dnn_classifier", "tabular") else model.offline_data
        values = {**model.hparams_set("tiny"), **EXTRA_HPARAMS.get(name, {})}
        if name in CHECKPOINTS:
            values["pretrained"] = str(random_checkpoints.save(CHECKPOINTS[name], folder))
        hparams = parsing.build(model.hparams, values)
        request = TrainRequest(
            model=model_name, hparams=hparams, given_hparams=frozenset(values), data=data
        )
        prepared = ours.prepare(request, folder / "run")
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


@pytest.mark.parametrize("name", ALL)
def test_pytorchs_network_has_our_parameters_and_learns(workload, name, one_thread):
    _, prepared, job = workload(name)
    job = dataclasses.replace(job, choices=choices.chosen(name, "pytorch", []) - {"compile"})
    first, later = (torch_training.train(job, steps(count)) for count in (1, 8))
    assert first.parameters == our_parameters(prepared) and later.loss < first.loss


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in WORKLOADS if name not in ORIGINAL])
def test_pytorch_trains_every_weight_under_autocast(workload, name, one_thread):
    job = workload(name)[2]
    job = dataclasses.replace(job, choices={"packed"})  # oneDNN's LSTM needs a CPU with bfloat16
    network = torch_training.NETWORKS[job.model](job)
    with torch.autocast("cpu", torch.bfloat16):
        loss = network(torch_training.as_tensors(job.batches[0]))
    loss.backward()
    assert all(w.grad.isfinite().all() and w.grad.any() for w in network.parameters())


@pytest.mark.slow
def test_flops_include_the_products_inside_a_fused_lstm(workload, one_thread):
    job = workload("lm")[2]
    hparams = SimpleNamespace(**vars(job.hparams) | {"softmax_samples": 0})
    (rows, ids), size = job.shape("ids"), hparams.hidden_size
    weights = hparams.layers * 8 * size**2 + size * job.fitted["vocab_size"]
    first_states = hparams.layers * 4 * size**2  # which need no gradient
    expected = rows * (6 * (ids - 1) * weights - 2 * first_states)
    assert torch_training.matrix_flops(dataclasses.replace(job, hparams=hparams)) == expected


@pytest.mark.parametrize("name", ORIGINAL)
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


@pytest.mark.slow
def test_a_large_dense_layer_gives_the_same_by_convolution(one_thread):
    layer, x = torch.nn.Linear(256, 512), torch.randn(4, 64, 256)
    with torch.profiler.profile() as profile, torch_layers.LinearByConvolution():
        y = layer(x)
    assert "aten::conv2d" in {event.name for event in profile.events()}
    torch.testing.assert_close(y, layer(x))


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
