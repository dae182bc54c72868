import pytest

from hooks import schedule


def steps(records, total):
    found = [0]
    while (step := records.next_after(found[-1])) <= total:
        found.append(step)
    return found[1:]


@pytest.mark.parametrize("total", [200, 3333, 100_000])
def test_the_defaults_give_short_and_long_runs_a_readable_number_of_records(total):
    summaries = steps(schedule.for_summaries(None, total), total)
    histograms = steps(schedule.for_histograms(None, total), total)
    assert 10 <= len(summaries) <= 600
    assert 6 <= len(histograms) <= 60
    assert (histograms[0], histograms[-1]) == (1, total)


def test_an_interval_that_is_given_is_kept():
    assert steps(schedule.for_summaries(7, 30), 30) == [1, 7, 14, 21, 28]


def test_an_interval_below_one_is_refused():
    with pytest.raises(ValueError, match="at least 1"):
        schedule.for_histograms(0, None)
