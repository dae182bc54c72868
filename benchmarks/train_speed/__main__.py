"""Examples a second in training, for Estimator Zoo, PyTorch and Keras 3.

Each trains the same network on the same batches, in a process of its own, and they take turns.
Ours runs the code of `zoo.train` with its default hooks, and encodes its input as it goes; the
peers get those batches ready-made. Evaluation and checkpoints are left out of them all. A speed
is the median of the rounds, and its spread is their range over that median. The time to the first
step counts from the start of the process, with the data already cached. The share of the matrix
peak is the FLOPS of the PyTorch peer's products, were it as fast as ours, over the best FLOPS of
one large product. Memory above the import is the peak, less what was resident just after importing
TensorFlow, PyTorch or Keras. With --precision=bfloat16, the contender zoo_float32 shows what ours
gains by it.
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
from benchmarks.train_speed.contender import LIBRARIES
from benchmarks.train_speed.workloads import ORIGINAL, WORKLOADS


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
    add("--contenders", nargs="+", choices=list(LIBRARIES), default=["zoo", "pytorch", "keras"])
    meanings = "; ".join(f"{name}: {meaning}" for name, meaning in choices.MEANINGS.items())
    add("--flip", nargs="+", choices=list(choices.MEANINGS), default=[], metavar="CHOICE",
        help=f"Reverse these choices of the peers. {meanings}.")  # fmt: skip
    add("--scaling", action="store_true", help="Instead: ten times the data, and start-up time.")
    options = parser.parse_args()
    options.model = [
        one for one in options.model or WORKLOADS if race.entrants(one, options.contenders)
    ]
    if not options.model:
        parser.error(f"Keras has a peer only for {', '.join(ORIGINAL)}; add to --contenders")
    for name in ("rounds", "seconds", "threads"):
        if getattr(options, name) is not None and not 0 < getattr(options, name) < 1e6:
            parser.error(f"--{name} must be above 0 and below a million")
    return options


def _check(options: argparse.Namespace) -> None:
    for name in options.contenders:
        if importlib.util.find_spec(LIBRARIES[name]) is None:
            raise race.Failed(f"{name} is not installed; run pip install -e '.[peers]'")
    for path in (options.data / WORKLOADS[model].data for model in options.model):
        if not path.exists():
            raise race.Failed(f"{path}: is missing; docs/benchmarks.md lists what --data holds")


def _speed(examples: float) -> str:
    return f"{examples:,.{0 if examples >= 100 else 1}f}"


def _cells(found: dict[str, Any], names: list[str], peers: list[str]) -> dict[str, str]:
    """By column. A contender that did not run has a dash."""

    def of_each(figure: str, form: str) -> str:
        return ", ".join(format(found[figure][n], form) if n in found else "-" for n in names)

    def against(peer: str, figures: dict[str, Any]) -> str:
        return f"{figures['zoo'] / figures[peer]:.2f}" if peer in found else "-"

    cells = {"parameters": f"{max(found['parameters'].values()):,}"}
    for name in names:
        cells[name] = (
            f"{_speed(found[name])} ({found['spread'][name]:.0%})" if name in found else "-"
        )
    cells |= {f"zoo / {peer}": against(peer, found) for peer in peers}
    if "pytorch" in peers:
        cells["of matrix peak"] = f"{found['zoo_flops'] / max(found['peak_flops'].values()):.0%}"
    cells["peak MB"] = of_each("peak_megabytes", ".0f")
    cells["above import, MB"] = of_each("megabytes_above_import", ".0f")
    if "pytorch" in peers:
        cells["memory / pytorch"] = against("pytorch", found["megabytes_above_import"])
    cells["first step, s"] = of_each("first_step_seconds", ".1f")
    cells["request, ms"] = f"{found['latency_ms']['zoo']:.1f}" if "zoo" in found else ""
    return cells


def _geometric_means(results: list[dict[str, Any]], peers: list[str]) -> dict[str, str]:
    """For the peers that ran all of these."""
    ratios = {p: [one["zoo"] / one[p] for one in results if p in one] for p in peers}
    return {
        f"zoo / {peer}": f"{statistics.geometric_mean(each):.2f}"
        for peer, each in ratios.items()
        if len(each) == len(results)
    }


def table(results: dict[str, Any], names: list[str]) -> str:
    peers = [name for name in names if name != "zoo"] if "zoo" in names else []
    rows = [{"model": f"`{model}`", **_cells(one, names, peers)} for model, one in results.items()]
    original = [found for model, found in results.items() if model in ORIGINAL]
    groups = {f"the {len(original)} original": original}
    if len(original) < len(results):
        groups[f"all {len(results)}"] = list(results.values())
    for label, group in groups.items():
        if peers and len(group) > 1:
            rows.append({"model": f"geometric mean of {label}", **_geometric_means(group, peers)})
    header = list(rows[0])
    lines = [header, ["---", *["--:"] * (len(header) - 1)]]
    lines += [[row.get(column, "") for column in header] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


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
        peaks = race.matrix_peaks(options) if {"zoo", "pytorch"} <= set(options.contenders) else {}
        for name, flops in peaks.items():
            print(f"a large product by {name}: {flops / 1e9:,.0f} GFLOPS", file=sys.stderr)
        for model in options.model:
            results[model] = found = {**race.race(model, options), "peak_flops": peaks}
            speeds = ", ".join(f"{name} {_speed(found[name])}" for name in found["parameters"])
            print(f"{model}: {speeds} examples a second", file=sys.stderr)
    except race.Failed as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    print(json.dumps(results, indent=1) if options.json else table(results, options.contenders))


if __name__ == "__main__":
    main()
