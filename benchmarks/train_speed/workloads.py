"""What each model is timed on: public data, and the hparams that a user would train it with."""

import dataclasses
from pathlib import Path
from typing import Any

from benchmarks import quality


@dataclasses.dataclass(frozen=True)
class Workload:
    data: str  # in the data folder
    hparams_set: str = "default"
    hparams: dict[str, Any] = dataclasses.field(default_factory=dict)
    reader_flags: dict[str, Any] = dataclasses.field(default_factory=dict)

    def path(self, folder: Path, scratch: Path) -> Path:
        path = folder / self.data
        return quality._trec_as_tsv(path, scratch) if path.suffix == ".label" else path


WORKLOADS = {
    "mnist_cnn": Workload("mnist"),
    "dnn_classifier": Workload(
        "adult/adult.data", reader_flags={"column_names": tuple(quality.ADULT_COLUMNS.split(","))}
    ),
    "gru_classifier": Workload("trec/train_5500.label"),
    "bert": Workload(
        "sst2/train.tsv",
        hparams={"pretrained": "google/bert_uncased_L-2_H-128_A-2", "sparse_updates": True},
        reader_flags={"column_names": ("text", "label")},
    ),
    "tagger": Workload("conll2000/train.txt"),
    "lm": Workload("ptb/ptb.train.txt", "ptb"),
}
