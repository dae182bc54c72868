import dataclasses

import pytest

from input_fns import typed_json
from zoo import models
from zoo.base.errors import ZooError
from zoo.hparams import HParams, parsing
from zoo.models.dnn_classifier import DnnClassifierHParams


def read(*arguments):
    return parsing.build(DnnClassifierHParams, parsing.parse(arguments))


@pytest.mark.parametrize(
    "text, name, value",
    [
        ("hidden=[256,128],dropout=0", "hidden", (256, 128)),
        ("hidden=64", "hidden", (64,)),
        ("hidden=[]", "hidden", ()),
        (" dropout = 0.1 , l2=1e-4,", "l2", 1e-4),
        ("warmup_steps=1e3", "warmup_steps", 1000),
        ("clip=none", "clip", "none"),
        ("number_bins=null", "number_bins", None),
        ("shuffle=False", "shuffle", False),
        ("class_weights=balanced", "class_weights", "balanced"),
        (
            "class_weights={no: 2, '01': 3, 'a,b=c': 4}",
            "class_weights",
            {"no": 2, "01": 3, "a,b=c": 4},
        ),
        ("train_only=dense[12]|logits,l2=0", "train_only", ("dense[12]|logits",)),
    ],
)
def test_values_are_read_by_their_hparams_type(text, name, value):
    assert getattr(read(text), name) == value


def test_a_later_argument_wins_and_groups_nest():
    hparams = read("l2=1,groups=[{pattern: embedding, gradient_scale: 2}]", "l2=2")
    assert (hparams.l2, hparams.groups[0].gradient_scale) == (2, 2)


@pytest.mark.parametrize(
    "text",
    [
        *("batch_size=1.5", "batch_size=0", "batch_size=inf", "dropout=1", "dropout=nan"),
        *("hidden=[1,2", "hidden=256,128", "hidden=[0]", "shuffle=maybe", "learning_rate="),
        *("class_weights={a: -1}", "groups=[{gradient_scale: 2}]", "=3", "no_such_file.yaml"),
    ],
)
def test_a_bad_value_gets_one_line(text):
    with pytest.raises(ZooError) as raised:
        read(text)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    "content",
    [
        b"hidden:\n  - 8\nl2: 1e-4 # small\n",
        b'{\n\t"hidden": [8],\n\t"l2": 1e-4\n}',
        "hidden: [8]\r\nl2: 0.0001\r\n".encode("utf-8-sig"),
        "hidden: [8]\r\nl2: 0.0001\r\n".encode("utf-16"),
    ],
)
def test_a_file_reads_as_people_save_it(content, tmp_path):
    (tmp_path / "hparams").write_bytes(content)
    assert read(str(tmp_path / "hparams")) == read("hidden=8,l2=1e-4")


@pytest.mark.parametrize("name", models.names())
def test_every_named_set_is_valid_and_survives_config_json(name):
    model = models.get(name)
    for values in [{}, *model.hparams_sets.values()]:
        hparams = parsing.build(model.hparams, values)
        assert parsing.build(model.hparams, typed_json.dump(hparams)) == hparams


def test_a_users_hparams_are_stored_by_their_fields_wherever_python_keeps_them():
    @dataclasses.dataclass(frozen=True, kw_only=True, slots=True)
    class Slotted(HParams):
        units: int = 3

    assert parsing.build(Slotted, typed_json.dump(Slotted(units=7))).units == 7


def test_a_users_own_fields_are_read_by_their_types_and_may_redeclare_ours():
    @dataclasses.dataclass(frozen=True, kw_only=True)
    class Own(HParams):
        widths: list[int] = dataclasses.field(default_factory=list)
        most: float = 1.0
        note: str | None = "a"
        precision: str = "float16"

    own = parsing.build(Own, parsing.parse(["widths=[1,2],most=inf,note=none,optimizer=SGD"]))
    assert own == Own(widths=[1, 2], most=float("inf"), note=None, optimizer="sgd")


@pytest.mark.parametrize(("given", "clip"), [(None, None), ("null", None), ("none", "none")])
def test_a_group_without_a_clip_of_its_own_is_not_one_that_clips_nothing(given, clip):
    built = parsing.build(HParams, {"groups": [{"pattern": "dense1", "clip": given}]})
    assert built.groups[0].clip == clip
