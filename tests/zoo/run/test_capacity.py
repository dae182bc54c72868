import pytest
import tensorflow as tf

from tests.commands import refusal
from zoo import models
from zoo.base.errors import ZooError
from zoo.run import capacity, footprint

BILLION = 10**9


@pytest.fixture
def outcome(monkeypatch, tmp_path):
    """The error of a run on a machine with 4 GB. One that is not refused ends with "fits"."""

    def stop(*_):
        raise ZooError("fits")

    def train(model, hparams):
        flags = {"model": model, "data": models.get(model).offline_data, "model_dir": tmp_path}
        return refusal("train", **flags, hparams=hparams)

    monkeypatch.setattr(capacity, "machine_bytes", lambda: 4e9)
    monkeypatch.setattr("zoo.run.training.optimise", stop)
    return train


@pytest.mark.parametrize(
    ("model", "hparams"),
    [
        ("dnn_classifier", f"hidden=[{BILLION}]"),
        ("dnn_classifier", "hidden=[15000,15000]"),  # its weights fit, but not with Adam's
        ("dnn_classifier", f"batch_size={BILLION}"),
        ("dnn_classifier", f"accumulate_steps={BILLION}"),
        ("mnist_cnn", "image_size=2000"),
        ("mnist_cnn", f"kernel_size={BILLION}"),
        ("swem", "batch_size=2000000"),  # only its texts' lengths show that
        ("lm", f"layers={BILLION}"),
        ("lm", f"max_length={BILLION}"),
    ],
)
def test_what_cannot_fit_is_refused_by_its_name(outcome, model, hparams):
    assert hparams in outcome(model, hparams)


@pytest.mark.parametrize(
    ("model", "hparams"), [("dnn_classifier", "hidden=[9000,9000]"), ("swem", "max_length=1e9")]
)
def test_large_sizes_that_fit_and_caps_that_take_no_memory_are_not_refused(outcome, model, hparams):
    assert outcome(model, hparams) == "error: fits"


def test_ordinary_sizes_are_not_even_measured(outcome, monkeypatch):
    monkeypatch.setattr(capacity, "Footprint", None)
    assert outcome("dnn_classifier", "hidden=[512,128],batch_size=512") == "error: fits"


def test_beside_an_accelerator_this_machines_memory_is_not_the_measure(outcome, monkeypatch):
    monkeypatch.setattr("zoo.kernels.library.has_only_cpus", lambda: False)
    assert outcome("dnn_classifier", "hidden=[100000,100000]") == "error: fits"
    assert "no machine has that" in outcome("dnn_classifier", "hidden=[1e7,1e7]")


def test_a_failed_allocation_says_what_to_lower(outcome, monkeypatch):
    def fail(*_):
        text = "Cannot parse tensor from proto: \ndtype: DT_FLOAT\n}\n\n\t [[{{node Fill}}]]"
        raise tf.errors.InvalidArgumentError(None, None, text)

    monkeypatch.setattr("zoo.run.training.optimise", fail)
    assert outcome("dnn_classifier", "").startswith("error: out of memory; lower the hparam")


def test_a_variable_too_large_for_any_shape_still_counts():
    def build(_):
        tf.compat.v1.get_variable("kernel", [BILLION, BILLION, 3], use_resource=True)

    found = footprint.Footprint(lambda: tf.data.Dataset.range(1), build, limit=1e9)
    assert found.bytes(1, may_run=False) == pytest.approx(2 * 4 * 3e18)


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/job/step", {"job/memory.max": "1000\n", "job/step/memory.max": "max\n"}),
        ("4:memory:/docker/1", {"memory/memory.limit_in_bytes": "1000\n"}),
    ],
)
def test_the_limit_of_a_cgroup_or_of_one_above_it_holds(line, files, tmp_path, monkeypatch):
    for name, text in {**files, "own": f"9:name=systemd:/\n{line}\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(capacity, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(capacity, "_CGROUP_ROOT", tmp_path)
    assert capacity.machine_bytes() == 1000 + capacity.psutil.swap_memory().total
