import numpy as np
import pytest

from input_fns.features.unknown_values import Sample, UnknownValues
from tests.input_fns.prepared import prepared

PLANS = ["Basic", "Plus", "Gold"] * 100


def rare(seed):
    """A third of them are common, and most of the others occur once."""
    numbers = np.random.default_rng(seed).integers(0, 2000, 300)
    return [f"town {number if index % 3 else 0}" for index, number in enumerate(numbers)]


def warnings(folder, caplog, trained, later, kind="table"):
    rows = [{"text": cell, "label": "ab"[index % 2]} for index, cell in enumerate(trained)]
    unknown = UnknownValues(prepared(folder, rows, kind)[0].lookups())
    samples = unknown.samples()
    samples["text"].add(later)
    caplog.clear()
    unknown.check("new.csv", samples)
    return caplog.messages


@pytest.mark.parametrize(
    "trained, later, words",
    [
        (PLANS, ["Gold"] * 60 + ["Pluss"] * 40, ["40% of the values", "'Pluss'", "is 'Plus'"]),
        (PLANS, [""] * 3, ["100%", "a missing value"]),
        (PLANS, ["promo"], None),
        (PLANS, ["Gold"] * 95 + ["promo"] * 5, None),
        (["New York", "Rome"] * 50, ["New  York"] * 9, None),
        (rare(0), rare(1), None),
        (rare(0), rare(1)[1:3] * 2, None),
        (rare(0), [f"{cell}!" for cell in rare(1)], ["100%", "'town 0'"]),
    ],
)
def test_only_an_unusual_share_of_unknown_categories_is_named(
    tmp_path, caplog, trained, later, words
):
    found = warnings(tmp_path, caplog, trained, later)
    assert len(found) == bool(words)
    assert all(word in found[0] for word in words or ())


@pytest.mark.parametrize(
    "text, count", [("Le chat est là.", 1), ("The (cat), sat!", 0), ("The dog sat here.", 0)]
)
def test_texts_in_another_language_are_named(tmp_path, caplog, text, count):
    trained = ["The cat (it sat), sat here!", "the cat sat."] * 20
    assert len(warnings(tmp_path, caplog, trained, [text] * 10, "text")) == count


def test_a_sample_is_bounded_and_even_over_all_the_blocks():
    sample = Sample(1000)
    for start in range(0, 50_000, 700):
        sample.add(range(start, start + 700))
    assert len(set(sample.cells)) == 1000
    assert np.histogram(sample.cells, 4)[0] == pytest.approx([250] * 4, abs=45)
