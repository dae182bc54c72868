"""Examples a second in training, for Estimator Zoo, PyTorch and Keras 3.

Each trains the same network on the same batches, in a process of its own, and they take turns.
Ours runs the code of `zoo.train` with its default hooks, and encodes its input as it goes; the
peers get those batches ready-made. Evaluation and checkpoints are left out of all three. A speed
is the median of the rounds, and its spread is their range over that median. The time to the first
step counts from the start of the process, with the data already cached.
"""

import argparse
import importlib.util
import json
import statistics
import sys
from pathlib import Path
from typing import Any

from benchmarks.peers import choices
from benchmarks.train_speed import race
from benchmarks.train_speed.workloads import WORKLOADS

_MODULES = {"zoo": "tensorflow", "pytorch": "torch", "keras": "keras"}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.train_speed", description=__doc__)
    add = parser.add_argument
    add("--model", action="append", choices=list(WORKLOADS), help="Default: each in turn.")
    add("--data", type=Path, default=Path(__file__).resolve().parents[3] / "shared" / "data")
    add("--json", action="store_true")
    add("--precision", choices=["float32", "bfloat16"], default="float32")
    add("--rounds", type=int, default=5)
    add("--seconds", type=float, default=2.0, help="The length of a round.")
    add("--threads", type=int, help="Confine each contender to this many cores (Linux).")
    add("--cpu_time", action="store_true", help="For a busy machine, with --threads=1.")
    add("--contenders", nargs="+", choices=list(_MODULES), default=list(_MODULES))
    meanings = "; ".join(f"{name}: {meaning}" for name, meaning in choices.MEANINGS.items())
    add("--flip", nargs="+", choices=list(choices.MEANINGS), default=[], metavar="CHOICE",
        help=f"Reverse these choices of the peers. {meanings}.")  # fmt: skip
    add("--scaling", action="store_true", help="Instead: ten times the data, and start-up time.")
    options = parser.parse_args()
    options.model = options.model or list(WORKLOADS)
    for name in ("rounds", "seconds", "threads"):
        if getattr(options, name) is not None and not 0 < getattr(options, name) < 1e6:
            parser.error(f"--{name} must be above 0 and below a million")
    return options


def _check(options: argparse.Namespace) -> None:
    for name in options.contenders:
        if importlib.util.find_spec(_MODULES[name]) is None:
            raise race.Failed(f"{name} is not installed; run pip install -e '.[peers]'")
    for path in (options.data / WORKLOADS[model].data for model in options.model):
        if not path.exists():
            raise race.Failed(f"{path}: is missing; docs/benchmarks.md lists what --data holds")


def table(results: dict[str, Any], names: list[str]) -> str:
    peers = [name for name in names if name != "zoo"] if "zoo" in names else []
    header = ["model", "parameters", *names, *(f"zoo / {peer}" for peer in peers)]
    header += ["peak MB", "first step, s", "request, ms"]
    rows = [header, ["---", *["--:"] * (len(header) - 1)]]
    for model, found in results.items():
        rows.append(
            [
                f"`{model}`",
                f"{found['parameters'][names[0]]:,}",
                *(f"{found[name]:,.0f} ({found['spread'][name]:.0%})" for name in names),
                *(f"{found['zoo'] / found[peer]:.2f}" for peer in peers),
                ", ".join(f"{found['peak_megabytes'][name]:.0f}" for name in names),
                ", ".join(f"{found['first_step_seconds'][name]:.1f}" for name in names),
                f"{found['latency_ms']['zoo']:.1f}" if "zoo" in names else "",
            ]
        )
    if peers and len(results) > 1:
        ratios = ([found["zoo"] / found[peer] for found in results.values()] for peer in peers)
        means = [f"{statistics.geometric_mean(each):.2f}" for each in ratios]
        rows.append(["geometric mean", *[""] * (1 + len(names)), *means, "", "", ""])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    options = _options()
    if options.scaling:
        from benchmarks.train_speed import scaling

        result = scaling.measure()
        print(json.dumps(result, indent=1) if options.json else scaling.table(result))
        return
    results = {}
    try:
        _check(options)
        for model in options.model:
            results[model] = found = race.race(model, options)
            speeds = ", ".join(f"{name} {found[name]:,.0f}" for name in options.contenders)
            print(f"{model}: {speeds} examples a second", file=sys.stderr)
    except race.Failed as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    print(json.dumps(results, indent=1) if options.json else table(results, options.contenders))


if __name__ == "__main__":
    main()
