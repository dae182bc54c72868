import time

import pytest
from optuna.trial import TrialState

from zoo.storage.folder import RunFolder
from zoo.studies import ledger


@pytest.fixture(params=["journal", "database"])
def opened(request, tmp_path):
    url = f"sqlite:///{tmp_path}/study.db" if request.param == "database" else None

    def opened():
        storage = ledger.open_storage(RunFolder(str(tmp_path)), url)
        return ledger.Ledger(storage, "study", "max", time.monotonic())

    return opened


def elsewhere(trial, silent_for):
    trial.set_user_attr("owner", {"host": "far", "pid": 1, "seen": time.time() - silent_for})


def test_another_machines_trial_is_taken_over_with_its_values_only_after_a_silence(opened):
    trial = opened().claim(1)
    value = trial.suggest_float("x", 0, 1)
    elsewhere(trial, silent_for=30)
    assert opened().claim(1) is None and opened().has_running()
    elsewhere(trial, silent_for=600)
    again = opened().claim(1)
    assert (again.number, again.suggest_float("x", 0, 1)) == (0, value)


def test_a_trial_that_keeps_killing_its_process_fails_and_the_study_goes_on(opened):
    numbers = []
    for _ in range(4):
        elsewhere(trial := opened().claim(2), silent_for=600)
        numbers.append(trial.number)
    assert numbers == [0, 0, 0, 1]
    assert "died 3 times" in opened().trials(TrialState.FAIL)[0].user_attrs["cause"]


def test_a_trial_that_gets_further_each_time_survives_any_number_of_kills(opened):
    for tenth in range(5):
        trial = opened().claim(1)
        trial.report(0.5, tenth)
        elsewhere(trial, silent_for=600)
    assert opened().claim(1).number == 0


def test_of_equal_scores_the_lower_loss_is_best(opened):
    book = opened()
    for score, loss in ((0.8, 0.1), (0.9, 0.5), (0.9, 0.4), (0.9, 0.6)):
        book.close(book.claim(9).number, TrialState.COMPLETE, score, loss=loss)
    assert opened().best().number == 2


def test_a_later_command_has_only_the_time_that_is_left(opened):
    opened().study.set_user_attr("seconds", 5000.0)
    assert 900 < opened().limited_to(6000).left() <= 1000
