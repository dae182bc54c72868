"""One trained run for each model and kind of input, shared by the conformance suites."""

import dataclasses
import functools

import pytest

from input_fns.features.masked_text import MaskedText
from tests import made_up
from tests.commands import zoo
from zoo import models
from zoo.run.run import Run

STEPS, SAVED_AT = 120, 97
AGENTS = [name for name in models.names() if models.get(name).experience]  # have their own suite
LEARN_FROM_DATA = [name for name in models.names() if name not in AGENTS]
CASES = [*LEARN_FROM_DATA, "gru_classifier:sequences", "swem:pairs"]
# These add kinds of column to a model that is there already.
SLOW_CASES = ["dnn_classifier:mixed", "tabular:texts"]


@dataclasses.dataclass
class Case:
    flags: dict
    test_data: str
    folder: object

    @property
    def run(self):
        return Run(str(self.folder))

    @functools.cached_property
    def new_data(self):
        """To predict for. A model that fills gaps is given some."""
        if not self.run.schema.find(MaskedText):
            return self.test_data
        path = self.folder.with_name("gaps.txt")
        path.write_text(
            "the [MASK] walks to the [MASK] .\nno gap\nwhen it [MASK] , the old smith\n"
        )
        return str(path)

    @property
    def classifies(self):
        return self.run.schema.target.name == "classes"


@pytest.fixture(
    scope="session",
    params=[
        pytest.param(c, marks=[pytest.mark.xdist_group(c), *[pytest.mark.slow] * (c in SLOW_CASES)])
        for c in CASES + SLOW_CASES
    ],
)
def case(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("case")
    model, _, variant = request.param.partition(":")
    flags = {"model": model, "hparams_set": "tiny", "eval_every": STEPS}
    test_data = models.get(model).offline_data
    if variant:
        make = {"sequences": made_up.sequences, "pairs": made_up.pairs, "mixed": made_up.table}
        make["texts"] = made_up.reviews
        flags["data"] = made_up.write_json_lines(folder / "train.jsonl", make[variant](400))
        test_data = str(made_up.write_json_lines(folder / "test.jsonl", make[variant](70, seed=1)))
    flags |= {
        "pairs": {"text_column": "first", "pair_column": "second"},
        "mixed": {"hparams": "batch_norm=true,hidden=[32,32],learning_rate=0.01"},
    }.get(variant, {})
    zoo("train", **flags, train_steps=STEPS, save_every=SAVED_AT, model_dir=folder / "run")
    return Case(flags, test_data, folder / "run")
