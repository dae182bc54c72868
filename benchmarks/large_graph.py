"""The time and the peak memory of `gcn` on a made-up graph with a million edges.

python -m benchmarks.large_graph [FLAGS OF zoo train]
"""

import json
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.search import timed

_NODES, _EDGES, _CLASSES, _WORDS, _WORDS_EACH = 100_000, 1_000_000, 10, 2000, 20


def write_graph(folder: Path) -> list[str]:
    """Most edges, and a few of a node's words, stay within its class."""
    random = np.random.default_rng(0)

    def mostly_alike(nodes: np.ndarray, choices: int, share: float) -> np.ndarray:
        picks = random.integers(choices, size=nodes.shape)
        alike = picks - picks % _CLASSES + nodes % _CLASSES
        return np.where(random.random(nodes.shape) < share, alike, picks)

    nodes, sources = np.arange(_NODES), random.integers(_NODES, size=_EDGES)
    words = mostly_alike(np.repeat(nodes[:, np.newaxis], _WORDS_EACH, axis=1), _WORDS, 0.05)
    parts = random.choice(["train", "val", "test"], _NODES, p=[0.1, 0.1, 0.8])
    rows = (f"{n},{parts[n]},c{n % _CLASSES},{' '.join(map(str, words[n]))}\n" for n in nodes)
    (folder / "nodes.csv").write_text("id,split,label,words\n" + "".join(rows))
    edges = np.c_[sources, mostly_alike(sources, _NODES, 0.5)]
    np.savetxt(folder / "edges.csv", edges, "%d", ",", header="source,target", comments="")
    flags = [f"--data={folder}/nodes.csv", f"--edges={folder}/edges.csv"]
    return [*flags, "--split_column=split", "--column_types=words=tokens"]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch, "run")
        seconds = timed("train", [*write_graph(Path(scratch)), *sys.argv[1:]], run)
        accuracy = json.loads((run / "metrics.json").read_text())["best"]["accuracy"]
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(f"validation accuracy {accuracy:.2%} in {seconds:.0f} s, with a peak of {peak:.2f} GB")


if __name__ == "__main__":
    main()
