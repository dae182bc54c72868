"""Whether time and memory keep in step with the data, and how soon `zoo.train` starts."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks import memory
from zoo.kernels import build

_MEGABYTES = (28, 305)  # 200,000 rows, and about ten times as many
_STARTS = 3


def one_epoch(megabytes: int) -> dict[str, float]:
    """The whole command on made-up rows, from reading the CSV to the report."""
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "rows.csv")
        rows = memory.write_csv(data, megabytes)
        flags = ["--model=dnn_classifier", "--epochs=1", f"--data={data}"]
        began = time.perf_counter()
        _, peak = _python(["-m", "zoo.train", *flags, f"--model_dir={scratch}/run"], scratch)
        return {"rows": rows, "seconds": time.perf_counter() - began, "peak_megabytes": peak}


def first_step_seconds(has_kernels: bool) -> float:
    """From the end of TensorFlow's import, on the offline digits, with no data cached."""
    with tempfile.TemporaryDirectory() as scratch:
        home = {} if has_kernels else {"XDG_CACHE_HOME": scratch}
        return float(_python(["-m", __spec__.name, f"{scratch}/run"], scratch, **home)[0])


def _python(arguments: list[str], scratch: str, **variables: str) -> tuple[str, float]:
    """Its stdout and its peak memory."""
    environment = {**os.environ, "ZOO_CACHE_DIR": f"{scratch}/cache", "ZOO_OFFLINE": "1"}
    environment |= {"TFDS_DATA_DIR": f"{scratch}/tfds", **variables}
    output, log = Path(scratch, "output"), Path(scratch, "log")
    with output.open("w") as stdout, log.open("w") as stderr:
        command = [sys.executable, *arguments]
        process = subprocess.Popen(command, env=environment, stdout=stdout, stderr=stderr)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(log.read_text())
    return output.read_text(), usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def measure() -> dict[str, Any]:
    build.start().exception()  # waits for the compiler
    starts = {
        name: statistics.median(first_step_seconds(has_kernels) for _ in range(_STARTS))
        for name, has_kernels in (("first_step_seconds", True), ("first_use_seconds", False))
    }
    small, large = map(one_epoch, _MEGABYTES)
    ratios = {name: large[name] / small[name] for name in small}
    return {**starts, "small": small, "large": large, "ratio": ratios}


def table(result: dict[str, Any]) -> str:
    lines = ["| | rows | time | peak memory |", "|---|--:|--:|--:|"]
    for name in ("small", "large"):
        cells = "{rows:,} | {seconds:.0f} s | {peak_megabytes:,.0f} MB".format(**result[name])
        lines.append(f"| {name} | {cells} |")
    cells = "{rows:.1f}x | {seconds:.1f}x | {peak_megabytes:.2f}x".format(**result["ratio"])
    start = (
        "First step on the digits: {first_step_seconds:.1f} s after the import, and "
        "{first_use_seconds:.1f} s when the kernels are yet to be compiled."
    ).format(**result)
    return "\n".join([*lines, f"| ratio | {cells} |", "", start])


def _print_time_to_first_step(model_dir: str) -> None:
    from zoo import train
    from zoo.base import runtime

    real_import = runtime.import_tensorflow

    def import_and_start_clock(*arguments: Any) -> None:
        real_import(*arguments)
        began = time.perf_counter()

        def stop(*_: Any) -> None:
            print(time.perf_counter() - began, flush=True)
            os._exit(0)

        mock.patch("zoo.run.loop.Loop.after_run", stop).start()

    with mock.patch.object(runtime, "import_tensorflow", import_and_start_clock):
        sys.exit(train.main(["--model=mnist_cnn", f"--model_dir={model_dir}"]))


if __name__ == "__main__":
    _print_time_to_first_step(sys.argv[1])
