import pytest

VERTEX = ("vertex.py", "--image=i", "--region=r")
TFJOB = ("tfjob.py", "--image=i")
TPU = ("tpu_vm.py", "--zone=z")
BUCKET = ["--model_dir", "gs://bucket/run"]


@pytest.mark.parametrize(
    ("launch", "flags", "cause"),
    [
        (("local_cluster.py", "--model=swem"), BUCKET, "training flags go after --"),
        (("local_cluster.py",), [], "no training flags"),
        (("local_cluster.py", "--workers=-1"), BUCKET, "from 0 to 64"),
        (("local_cluster.py", "--log-dir=events"), BUCKET, "events: File exists"),
        (("slurm.py", "--sbatch=time=5"), BUCKET, "is not an option"),
        (("slurm.py",), BUCKET, "sbatch is not on PATH"),
        (VERTEX, BUCKET, "gcloud is not on PATH"),
        (VERTEX, [*BUCKET, "--model_dir=runs/a"], "would be lost"),
        (VERTEX, [*BUCKET, b"--data=caf\xe9"], "not valid UTF-8"),
        (TFJOB, ["--model=swem"], "or give a --claim"),
        ((*TFJOB, "--name=My_Job"), BUCKET, "--name must be"),
        ((*TPU, "--version=tpu-vm-tf-2.15.0-pod-se"), BUCKET, "one host"),
        (TPU, ["--model=bert"], "would be lost"),
        ((*TPU, "--version=tpu-vm-tf-2.18.0-pjrt"), BUCKET, "needs TensorFlow 2.15"),
    ],
)
def test_a_mistake_gets_one_line(machine, launch, flags, cause):
    result = machine.run(*launch, flags=flags)
    (line,) = result.stderr.splitlines()
    assert result.returncode != 0 and not result.stdout
    assert line.startswith("error: ") and cause in line
