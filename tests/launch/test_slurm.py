import os
import signal
import subprocess

import pytest

from tests.launch.stand_ins import AWKWARD, finish, wait_until

# Runs the job at once, and again for as long as it asks to be requeued.
SBATCH = """
script = next(i for i, word in enumerate(words) if not word.startswith("-"))
env = dict(os.environ, SLURM_JOB_ID="77", SLURM_JOB_NODELIST=f"node[1-{option('--nodes')}]")
while True:
    shell = subprocess.Popen(words[script:], env=env)
    note(pid=shell.pid)
    status = shell.wait()
    if not os.path.exists("requeued"):
        sys.exit(status)
    os.remove("requeued")
    env["SLURM_RESTART_COUNT"] = str(int(env.get("SLURM_RESTART_COUNT", 0)) + 1)
"""
SCONTROL = """
if words[0] == "requeue":
    open("requeued", "w")
elif words[1] == "job":
    print("JobId=77\\n   PreemptTime=" + os.environ.get("PREEMPTED", "None"))
else:
    for number in range(int(words[2][7:-1])):
        print(f"node{number + 1}")
"""
SRUN = """
import signal
command = words[next(i for i, word in enumerate(words) if not word.startswith("-")):]
tasks = []
for rank in range(int(os.environ["SLURM_JOB_NODELIST"][7:-1])):
    log = open(option("--output").replace("%j", "77").replace("%t", str(rank)), "a")
    env = dict(os.environ, SLURM_PROCID=str(rank))
    tasks.append(subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True))
note(pids=[task.pid for task in tasks])
running, worst = {task.pid for task in tasks}, 0
while running:
    pid, status = os.wait()
    running.remove(pid)
    if status and not worst and "--kill-on-bad-exit=1" in words:
        for other in running:
            os.killpg(other, signal.SIGKILL)
    worst = max(worst, 128 + status if 0 < status < 128 else status >> 8)
sys.exit(worst)
"""
SCANCEL = """
assert words == ["--signal=TERM", "77"]
steps = [e for e in map(json.loads, open(os.environ["EVENTS"])) if e["program"] == "srun"]
for pid in steps[-1]["pids"]:
    os.kill(pid, 15)
"""
PROGRAMS = {"sbatch": SBATCH, "scontrol": SCONTROL, "srun": SRUN, "scancel": SCANCEL}


@pytest.fixture
def slurm(machine):
    for name, body in PROGRAMS.items():
        machine.install(name, body)
    return machine


def test_each_node_gets_its_role_and_the_flags(slurm):
    result = slurm.run("slurm.py", "--workers=1", "--ps=1", "--sbatch=--comment=a b,c")
    assert result.returncode == 0
    assert {"--comment=a b,c", "--requeue"} <= set(slurm.calls("sbatch")[0]["words"])
    assert [trainer["flags"] for trainer in slurm.trainers()] == [AWKWARD] * 3
    cluster = {"chief": ["node1:21232"], "worker": ["node2:21233"], "ps": ["node3:21234"]}
    assert all(trainer["config"]["cluster"] == cluster for trainer in slurm.trainers())
    for rank, role in enumerate(cluster):
        assert f"{role} says hello" in (slurm.folder / f"slurm-77-{rank}.log").read_text()


def test_a_dry_run_prints_the_command_and_one_node_is_no_cluster(slurm):
    script = slurm.start("slurm.py", "--dry-run").stdout.buffer.read().decode()
    assert not slurm.calls("sbatch")
    slurm.shell(script)
    assert [(t["flags"], t["config"]) for t in slurm.trainers()] == [(AWKWARD, {})]


def start_two(slurm, *options):
    slurm.plan(2, chief=["wait", 0], worker=["wait", 0])
    launcher = slurm.start("slurm.py", "--workers=1", *options)
    wait_until(lambda: len(slurm.trainers()) == 2 and slurm.calls("srun"))
    return launcher, slurm.calls("sbatch")[0]["pid"]


@pytest.mark.parametrize(("restarts", "status", "starts"), [(1, 0, 2), (0, 143, 1)])
def test_near_the_time_limit_the_chief_saves_and_the_job_requeues(slurm, restarts, status, starts):
    launcher, shell = start_two(slurm, f"--restarts={restarts}")
    os.kill(shell, signal.SIGUSR1)
    assert finish(launcher).returncode == status
    assert "chief" in slurm.stopped_roles() and len(slurm.calls("sbatch")) == starts


def test_a_job_that_saves_during_its_grace_time_requeues_itself(slurm):
    slurm.env["PREEMPTED"] = "2024-01-31T12:00:00"
    launcher, _ = start_two(slurm)
    subprocess.run(["scancel", "--signal=TERM", "77"], env=slurm.env, check=True)
    assert finish(launcher).returncode == 0
    assert len(slurm.calls("sbatch")) == 2


def test_a_cancelled_job_saves_and_stays_cancelled(slurm):
    launcher, shell = start_two(slurm)
    os.kill(shell, signal.SIGTERM)
    subprocess.run(["scancel", "--signal=TERM", "77"], env=slurm.env, check=True)
    assert finish(launcher).returncode == 143
    assert "chief" in slurm.stopped_roles() and len(slurm.calls("sbatch")) == 1


def test_an_error_ends_the_job(slurm):
    slurm.plan(2, chief=["wait"], worker=[1])
    assert slurm.run("slurm.py", "--workers=1").returncode != 0
    assert len(slurm.calls("sbatch")) == 1 and not slurm.survivors()


def test_each_node_of_a_search_runs_zoo_search(slurm):
    assert slurm.run("slurm.py", "--workers=1", "--search").returncode == 0
    assert [trainer["flags"] for trainer in slurm.trainers()] == [["search", *AWKWARD]] * 2
    assert "only a chief and workers" in slurm.run("slurm.py", "--ps=1", "--search").stderr
