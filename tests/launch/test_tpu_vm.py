import signal

import pytest

from tests.launch.stand_ins import AWKWARD, finish, wait_until

# The VM is the folder vm/. A verb fails while the file fail-VERB exists.
GCLOUD = """
import shutil
verb = words[3]
note(verb=verb)
if os.path.exists(f"fail-{verb}"):
    sys.exit(open(f"fail-{verb}").read())
if verb == "create":
    os.mkdir("vm")
elif verb == "scp":
    shutil.copy(words[4], "vm/" + words[5].partition(":")[2])
elif verb == "ssh":
    os.chdir("vm")
    os.execvp("bash", ["bash", "-c", option("--command")])
elif verb == "describe":
    print(os.environ.get("STATE", "READY"))
elif verb == "delete":
    shutil.rmtree("vm")
"""
PYTHON = """
note()
assert os.path.exists("zoo/train.py") and os.path.exists("input_fns/data.py")
if words[1] != "pip":
    os.chdir("..")
    os.execv(sys.executable, [sys.executable, "-S", *words])
"""
LAUNCH = ("tpu_vm.py", "--zone=somewhere")


@pytest.fixture
def cloud(machine):
    machine.install("gcloud", GCLOUD)
    machine.install("python3", PYTHON)
    return machine


def verbs(cloud):
    return " ".join(call["verb"] for call in cloud.calls("gcloud"))


def test_it_creates_installs_trains_and_deletes(cloud):
    assert cloud.run(*LAUNCH).returncode == 0
    assert verbs(cloud) == "create scp ssh ssh delete"
    (trainer,) = cloud.trainers()
    assert (trainer["flags"], trainer["tpu"]) == (["--strategy=tpu", *AWKWARD], "local")
    installed = cloud.calls("python3")[0]["words"]
    assert {"tensorflow==2.15.*", "tensorflow-estimator==2.15.0"} <= set(installed)
    assert "tensorflow==2.15.1" not in installed and not any("#" in x for x in installed)


@pytest.mark.parametrize(("verb", "before"), [("create", ""), ("ssh", "create scp ")])
def test_a_failure_deletes_it(cloud, verb, before):
    (cloud.folder / f"fail-{verb}").write_text("no quota")
    (cloud.folder / "fail-delete").write_text("ERROR: NOT_FOUND")
    result = cloud.run(*LAUNCH)
    assert result.returncode == 1 and "billed" not in result.stderr
    assert verbs(cloud) == f"{before}{verb} describe delete"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_deletes_it(cloud, number):
    cloud.plan(chief=["wait"])
    launcher = cloud.start(*LAUNCH)
    wait_until(cloud.trainers)
    launcher.send_signal(number)
    assert launcher.wait(30) == 128 + number
    assert verbs(cloud).endswith("ssh delete")


def test_a_failed_deletion_is_an_error_that_gives_the_command(cloud):
    (cloud.folder / "fail-delete").write_text("ERROR: UNAVAILABLE")
    result = cloud.run(*LAUNCH)
    name = cloud.calls("gcloud")[0]["words"][4]
    assert result.returncode == 1 and f"tpu-vm delete {name} --zone=somewhere" in result.stderr


def test_a_preempted_tpu_is_replaced(cloud):
    cloud.plan(chief=[255, 0])
    cloud.env["STATE"] = "PREEMPTED"
    assert finish(cloud.start(*LAUNCH, "--spot")).returncode == 0
    assert verbs(cloud) == "create scp ssh ssh describe delete create scp ssh ssh delete"


def test_a_dry_run_calls_nothing(cloud):
    result = cloud.run(*LAUNCH, "--dry-run", flags=AWKWARD[:2])
    assert " ".join(x.split()[4] for x in result.stdout.splitlines()) == "create scp ssh ssh delete"
    assert not verbs(cloud)
