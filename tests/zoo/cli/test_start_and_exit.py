import json
import os
import subprocess
import sys

import pytest

LEAVING = """
import atexit, sys, threading
from zoo.cli import command

class Open:
    def __del__(self, write=sys.stdout.write):
        write("freed ")

kept = Open()
atexit.register(sys.stdout.write, "handler ")
threading.Timer(0.1, sys.stdout.write, ["thread "]).start()
if sys.argv[2:]:
    command.user_module.import_user_module(sys.argv[2])
command.leave(int(sys.argv[1]))
"""
LISTING = """
import atexit, json, sys
from zoo.__main__ import main_and_exit

atexit.register(lambda: print(json.dumps(list(sys.modules))))
main_and_exit()
"""
NANOSECONDS = """
import sys
from zoo.base import runtime

runtime.import_arrow_without_pandas()
import pyarrow as pa, pyarrow.parquet as pq
from input_fns.sources import forms

pq.write_table(pa.table({"at": pa.array([1], pa.timestamp("ns")), "a": ["b.png"]}), sys.argv[1])
print(forms.may_list_images(sys.argv[1]))
"""


def python(program, *arguments):
    buffered = {**os.environ, "PYTHONUNBUFFERED": ""}
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=buffered)


@pytest.mark.parametrize(
    ("arguments", "freed"), [(["0"], []), (["3"], ["freed"]), (["0", "colorsys"], ["freed"])]
)
def test_only_a_success_without_a_users_code_leaves_objects_unfreed(arguments, freed):
    done = python(LEAVING, *arguments)
    assert done.returncode == int(arguments[0])
    assert done.stdout.split() == ["thread", "handler", *freed]


@pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="needs Linux and two cores"
)
def test_a_small_job_is_reported_on_without_loading_slow_libraries_beside_tensorflow(tmp_path):
    rows = "".join(f"{n * 0.37 % 5},{'abc'[n % 3]},{'no' if n % 3 else 'yes'}\n" for n in range(60))
    (tmp_path / "rows.csv").write_text(f"size,kind,label\n{rows}")
    places = (f"--data={tmp_path / 'rows.csv'}", f"--model_dir={tmp_path / 'run'}")
    done = python(LISTING, "train", "--model=dnn_classifier", "--train_steps=4", *places)
    assert done.returncode == 0, done.stderr
    assert "linear model" in done.stdout
    report = (tmp_path / "run" / "report.html").read_text()
    assert 'alt="Learning rate"' in report
    assert 'src="data:image/svg+xml' in report
    loaded = set(json.loads(done.stdout.splitlines()[-1]))
    assert not loaded & {"bs4", "matplotlib", "pandas", "sklearn", "tf_keras"}


def test_a_time_with_nanoseconds_is_read_without_pandas(tmp_path):
    done = python(NANOSECONDS, str(tmp_path / "rows.parquet"))
    assert done.stdout == "True\n", done.stderr
