"""lm: an LSTM with tied embeddings, a carried state and our sampled softmax."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.peers.job import Job
from benchmarks.peers.pytorch.layers import Tensors, embedding


class Lm(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.hparams = hparams = job.hparams
        self.words, size = job.fitted["vocab_size"], hparams.hidden_size
        self.embedding = embedding(job, self.words, size, 0.05)
        self.bias = nn.Parameter(-torch.arange(1.0, self.words + 1).log())
        between = hparams.dropout if hparams.layers > 1 else 0.0
        self.lstm = nn.LSTM(size, size, hparams.layers, dropout=between)
        self.state = torch.zeros(2, hparams.layers, hparams.batch_size, size)

    def forward(self, batch: Tensors) -> Tensor:
        ids, rate = batch["ids"].T, self.hparams.dropout
        x = functional.dropout(self.embedding(ids[:-1]), rate)
        x, state = self.lstm(x, (self.state * batch["continues"][:, None]).unbind())
        self.state = torch.stack(state).detach().float()
        x, labels = functional.dropout(x, rate).flatten(0, 1), ids[1:].flatten()
        table, bias = self.embedding.weight, self.bias
        if 0 < 2 * self.hparams.softmax_samples <= self.words:
            rows, correction, labels = self.sample(labels)
            table, bias = self.embedding(rows), bias[rows] - correction
        return functional.cross_entropy(functional.linear(x, table, bias), labels)

    @torch.compiler.disable
    def sample(self, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The batch's labels, the most frequent words, and draws from Zipf's law over the rest."""
        certain = self.hparams.softmax_samples // 2
        drawn = self.hparams.softmax_samples - certain
        step = math.log((self.words + 1) / (certain + 1)) / drawn
        ranks = (certain + 1) * ((torch.arange(drawn) + torch.rand(drawn)) * step).exp()
        ranks = ranks.floor().clamp(certain + 1, self.words)
        ids = torch.cat([torch.arange(certain), ranks.long() - 1])
        correction = functional.pad(((1 / ranks).log1p() / step).log(), (certain, 0))
        own, places = labels.unique(return_inverse=True)
        others = ~torch.isin(ids, own)
        correction = functional.pad(correction[others], (len(own), 0))
        return torch.cat([own, ids[others]]), correction, places
