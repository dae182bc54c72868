import contextlib
import itertools

import pytest

from benchmarks.train_speed import race, rounds
from benchmarks.train_speed.__main__ import table


@pytest.mark.slow
def test_a_round_counts_neither_idle_time_nor_the_warm_up():
    now, results, asked = [0.0], [], iter([1, 2, 0])

    def exchange(result):
        results.append((result["steps"], result["seconds"]))
        now[0] += 1000
        return next(asked)

    on_steps = rounds.Rounds(exchange, lambda: now[0], warm_up_steps=10)
    for _ in itertools.count():
        now[0] += 0.5
        if not on_steps(2):
            break
    assert results == [(2, 0.5), (8, 2.0), (8, 2.0)]


@pytest.mark.slow
def test_a_paced_round_has_the_same_steps_however_long_they_take():
    counts, asked, clock = [], iter([1, 2, 0]), itertools.count(step=100)

    def exchange(result):
        counts.append(result["steps"])
        return next(asked)

    on_steps = rounds.Rounds(exchange, lambda: next(clock), pace=3)
    while on_steps(1):
        pass
    assert counts == [1, 3, 6]


def summary(zoo, pytorch, parameters=7, keras=None):
    taken = {
        name: [{"steps": count, "seconds": 2, "peak_megabytes": 50} for count in steps]
        for name, steps in {"zoo": zoo, "pytorch": pytorch, "keras": keras}.items()
        if steps
    }
    usual = {"parameters": 7, "first_step_seconds": 1, "import_megabytes": 20}
    details = {
        "zoo": {**usual, "latency_ms": 1, "import_megabytes": 35},
        "pytorch": {**usual, "parameters": parameters, "matrix_flops": 100},
        "keras": usual,
    }
    return {**race.summarise("lm", 10, taken, details), "peak_flops": {"zoo": 500, "pytorch": 800}}


def cells(results, names):
    header, _, *rows = (line[2:-2].split(" | ") for line in table(results, names).splitlines())
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}


@pytest.mark.slow
def test_a_speed_is_the_median_and_the_mean_ratio_is_geometric():
    found = summary([8, 2, 4], [2, 2, 2])
    assert (found["zoo"], found["pytorch"]) == (20, 10)
    assert found["spread"] == {"zoo": 1.5, "pytorch": 0}
    text = table({"lm": found, "bert": summary([8], [1])}, ["zoo", "pytorch"])
    assert "| 4.00 |" in text.splitlines()[-1]


@pytest.mark.slow
def test_a_model_without_a_keras_peer_stays_out_of_the_original_means():
    names = ["zoo", "pytorch", "keras"]
    assert race.entrants("parser", names) == ["zoo", "pytorch"]
    old = {"lm": summary([8], [4], keras=[2]), "bert": summary([8], [4], keras=[2])}
    found = cells({**old, "parser": summary([16], [1])}, names)
    ratios = {model: (row["zoo / pytorch"], row["zoo / keras"]) for model, row in found.items()}
    assert ratios["`parser`"] == ("16.00", "-")
    assert ratios["geometric mean of the 2 original"] == ("2.00", "4.00")
    assert ratios["geometric mean of all 3"] == ("4.00", "")


@pytest.mark.slow
def test_the_share_is_of_the_best_peak_and_memory_leaves_out_each_import():
    row = cells({"lm": summary([4], [1])}, ["zoo", "pytorch"])["`lm`"]
    assert row["of matrix peak"] == "25%"  # 2 steps a second of 100 FLOPs, over 800
    assert (row["above import, MB"], row["memory / pytorch"]) == ("15, 30", "0.50")


@pytest.mark.slow
def test_networks_of_different_sizes_fail_the_benchmark():
    with pytest.raises(race.Failed, match="networks differ"):
        summary([1], [1], parameters=8)


@pytest.mark.slow
def test_a_contenders_error_is_shown(tmp_path):
    settings = {"precision": "float32", "threads": None, "cpu_time": False}
    order = race.Order("pytorch", "lm", "", str(tmp_path), choices=[], **settings)
    with contextlib.ExitStack() as stack, pytest.raises(race.Failed, match=r"job\.pickle"):
        race.Contender(order, stack)
