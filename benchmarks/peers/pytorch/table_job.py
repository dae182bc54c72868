"""`dnn_classifier`'s whole job on a small table, as a plain script: CSV LABEL SAVED_MODEL.

It has our network, update, steps and evaluations. It writes no checkpoints, baselines or report.
"""

import copy
import sys

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.nn import functional
from torch.optim import swa_utils

_STEPS, _EVALUATE_EVERY, _BATCH, _EMBEDDING = 300, 10, 256, 16


class Network(nn.Module):
    def __init__(self, bins: int, columns: int, categories: int, classes: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(categories, _EMBEDDING)
        self.layers = nn.Sequential(
            *(nn.Linear(bins + columns * _EMBEDDING, 256), nn.ReLU(), nn.Dropout(0.2)),
            *(nn.Linear(256, 128), nn.ReLU(), nn.Dropout(0.2)),
            nn.Linear(128, classes),
        )

    def forward(self, numbers: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        if self.training:
            ids = ids * (torch.rand(ids.shape) >= 0.03)  # 0 is the unknown category
        return self.layers(torch.cat([numbers, self.embedding(ids).flatten(1)], 1))


def binned(column: pd.Series, learnt: np.ndarray) -> np.ndarray:
    """[N, bins + 1]: how far through each bin a number is, and whether it is missing."""
    quantiles = np.linspace(0, 1, int(len(learnt) ** 0.5) + 1)
    edges = np.unique(column.iloc[learnt].quantile(quantiles))
    parts = (column.to_numpy(float)[:, None] - edges[:-1]) / np.diff(edges)
    return np.c_[np.nan_to_num(parts.clip(0, 1)), column.isna()]


def main(path: str, label: str, saved: str) -> None:
    frame = pd.read_csv(path)
    codes, classes = pd.factorize(frame.pop(label))
    held_out, learnt = np.split(
        np.random.default_rng(0).permutation(len(frame)), [len(frame) // 10]
    )
    numeric = frame.select_dtypes("number")
    numbers = torch.tensor(np.hstack([binned(numeric[name], learnt) for name in numeric])).float()
    named = frame.drop(columns=numeric.columns).fillna("").apply(lambda one: f"{one.name}=" + one)
    ids = torch.tensor(pd.factorize(named.to_numpy().ravel())[0] + 1).reshape(named.shape)
    labels = torch.tensor(codes)

    network = Network(numbers.shape[1], ids.shape[1], int(ids.max()) + 1, len(classes))
    averaged = swa_utils.AveragedModel(network, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(0.995))
    optimizer = torch.optim.Adam(network.parameters(), 2e-3, fused=True)

    def loss(model: nn.Module, rows: np.ndarray) -> torch.Tensor:
        return functional.cross_entropy(model(numbers[rows], ids[rows]), labels[rows])

    epochs = [np.random.permutation(learnt) for _ in range(_STEPS * _BATCH // len(learnt) + 1)]
    batches = np.concatenate(epochs)[: _STEPS * _BATCH].reshape(_STEPS, _BATCH)
    best_loss, best = float("inf"), None
    for step, rows in enumerate(batches, start=1):
        optimizer.zero_grad()
        loss(network, rows).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimizer.step()
        averaged.update_parameters(network)
        if step % _EVALUATE_EVERY == 0:
            with torch.no_grad():
                found = float(loss(averaged.eval(), held_out))
            if found < best_loss:
                best_loss, best = found, copy.deepcopy(averaged.module.state_dict())
    torch.save(best, saved)
    print(f"validation loss {best_loss:.4f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
