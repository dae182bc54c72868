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
    model: str | None = None  # None: the workload's own name
    most_batches: int = 500  # that a peer holds in memory
    # Where steps are few and differ in length, a round is this many for each second asked, so that
    # all contenders are timed on the very same batches.
    pace: int | None = None

    def path(self, folder: Path, scratch: Path) -> Path:
        path = folder / self.data
        return quality._trec_as_tsv(path, scratch) if path.suffix == ".label" else path


_ADULT = Workload(
    "adult/adult.data", reader_flags={"column_names": tuple(quality.ADULT_COLUMNS.split(","))}
)
_SST2 = Workload("sst2/train.tsv", reader_flags={"column_names": ("text", "label")})

# These have a geometric mean of their own, which stays comparable as models are added.
ORIGINAL = {
    "mnist_cnn": Workload("mnist"),
    "dnn_classifier": _ADULT,
    "gru_classifier": Workload("trec/train_5500.label"),
    "bert": dataclasses.replace(
        _SST2,
        hparams={"pretrained": "google/bert_uncased_L-2_H-128_A-2", "sparse_updates": True},
    ),
    "tagger": Workload("conll2000/train.txt"),
    "lm": Workload("ptb/ptb.train.txt", "ptb"),
}
WORKLOADS = {
    **ORIGINAL,
    "tabular": _ADULT,
    "vision": Workload("clothing_photos", hparams={"tune_blocks": "all"}, most_batches=4),
    "distilbert": dataclasses.replace(
        _SST2, hparams={"pretrained": "distilbert/distilbert-base-uncased"}, model="bert", pace=3
    ),
    "seq2seq": Workload(
        "sigmorphon2022/hun/train_large.tsv", reader_flags={"target_column": "form"}
    ),
    "parser": Workload("ud_english_ewt/en_ewt-ud-train.conllu.gz", pace=16),
}
