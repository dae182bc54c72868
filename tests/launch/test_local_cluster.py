import signal

import pytest

from tests.launch.stand_ins import AWKWARD, finish, wait_until

SCRIPT = "local_cluster.py"


def test_every_role_gets_the_flags_one_cluster_map_and_a_log(machine):
    result = machine.run(SCRIPT, "--workers=2", "--ps=1", "--evaluator", "--log-dir=my logs")
    assert (result.returncode, result.stdout) == (0, "chief says hello\n")
    trainers = machine.trainers()
    assert [trainer["flags"] for trainer in trainers] == [AWKWARD] * 5
    names = sorted("{type}-{index}".format(**trainer["config"]["task"]) for trainer in trainers)
    assert names == ["chief-0", "evaluator-0", "ps-0", "worker-0", "worker-1"]
    cluster = trainers[0]["config"]["cluster"]
    assert all(trainer["config"]["cluster"] == cluster for trainer in trainers)
    assert {role: len(cluster[role]) for role in cluster} == {"chief": 1, "worker": 2, "ps": 1}
    assert len({address for role in cluster for address in cluster[role]}) == 4
    for name in names:
        log = machine.folder / "my logs" / f"{name}.log"
        assert log.read_text() == f"{name[:-2]} says hello\n"


def test_a_dry_run_starts_nothing_and_prints_a_script_that_does(machine):
    script = machine.start(SCRIPT, "--dry-run").stdout.buffer.read().decode()
    assert not machine.trainers() and not (machine.folder / "runs").exists()
    machine.shell(script)
    assert [trainer["flags"] for trainer in machine.trainers()] == [AWKWARD] * 2


def test_an_error_in_one_role_is_shown_and_ends_them_all(machine):
    machine.plan(3, chief=["wait"], ps=["deaf"], worker=["error: no such column"])
    result = machine.run(SCRIPT, "--ps=1", "--grace=1")
    assert result.returncode == 1
    assert result.stderr.endswith("worker-0.log): no such column\n")
    assert len(machine.trainers()) == 3 and not machine.survivors()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_lets_the_chief_save_before_the_parameter_server_goes(machine, number):
    machine.plan(chief=["wait"], ps=["wait"])
    launcher = machine.start(SCRIPT, "--workers=0", "--ps=1")
    wait_until(lambda: len(machine.trainers()) == 2)
    launcher.send_signal(number)
    assert finish(launcher).returncode == 128 + number
    assert machine.stopped_roles() == ["chief", "ps"] and not machine.survivors()


def test_a_second_ctrl_c_does_not_wait(machine):
    machine.plan(chief=["deaf"], worker=["wait"])
    launcher = machine.start(SCRIPT, "--grace=3600")
    wait_until(lambda: len(machine.trainers()) == 2)
    launcher.send_signal(signal.SIGINT)
    wait_until(machine.stopped_roles)
    launcher.send_signal(signal.SIGINT)
    assert finish(launcher).returncode == 130 and not machine.survivors()


def test_nothing_outlives_a_killed_launcher(machine):
    machine.plan(chief=["deaf"], worker=["deaf"])
    launcher = machine.start(SCRIPT)
    wait_until(lambda: len(machine.trainers()) == 2)
    launcher.kill()
    wait_until(lambda: not machine.survivors())


@pytest.mark.parametrize(("restarts", "status", "starts"), [(1, 0, 4), (0, 137, 2)])
def test_a_killed_worker_restarts_the_cluster(machine, restarts, status, starts):
    machine.plan(2, chief=["wait", 0], worker=["killed", 0])
    assert machine.run(SCRIPT, f"--restarts={restarts}").returncode == status
    assert len(machine.trainers()) == starts and not machine.survivors()


def test_a_role_that_outlives_the_chief_is_named_and_stopped(machine):
    machine.plan(2, worker=["wait"])
    result = machine.run(SCRIPT, "--grace=0")
    assert result.returncode == 0 and "warning: worker-0" in result.stderr
    assert not machine.survivors()
