"""bert, and DistilBERT. As in ours, the last layer computes [CLS] alone."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.peers.job import Job
from benchmarks.peers.pytorch import layers
from benchmarks.peers.pytorch.layers import Classifier, Tensors, embedding

Move = Callable[[Tensor], Tensor]


class Layer(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.hparams, size, wide = (
            job.hparams,
            job.hparams.hidden_size,
            job.hparams.intermediate_size,
        )
        self.query, self.key_value = nn.Linear(size, size), nn.Linear(size, 2 * size)
        rate = job.hparams.dropout if job.hparams.drops_attended else 0.0
        self.output = nn.Sequential(nn.Linear(size, size), nn.Dropout(rate))
        self.feed_forward = nn.Sequential(
            nn.Linear(size, wide), nn.GELU(), nn.Linear(wide, size), nn.Dropout(job.hparams.dropout)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(size, 1e-12) for _ in range(2))

    def forward(self, x: Tensor, memory: Tensor, mask: Tensor, pack: Move, unpack: Move) -> Tensor:
        """From x [N, H] and the keys and values of what it attends to, [B, T, 2H]."""
        query, key, value = (
            part.unflatten(2, (self.hparams.heads, -1)).transpose(1, 2)
            for part in (unpack(self.query(x)), *memory.chunk(2, dim=2))
        )
        rate = self.hparams.attention_dropout
        mixed = functional.scaled_dot_product_attention(query, key, value, mask, rate)
        x = self.norms[0](x + self.output(pack(mixed.transpose(1, 2).flatten(2))))
        return self.norms[1](x + self.feed_forward(x))


class Bert(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        hparams, pieces = job.hparams, job.fitted["wordpiece"]
        size, self.packed = hparams.hidden_size, "packed" in job.choices
        self.words = embedding(job, pieces["vocab_size"], size, 0.02)
        self.positions = nn.Embedding(pieces["positions"], size)
        self.segments = nn.Embedding(hparams.segments, size) if hparams.segments else None
        self.norm = nn.Sequential(nn.LayerNorm(size, 1e-12), nn.Dropout(hparams.dropout))
        self.layers = nn.ModuleList(Layer(job) for _ in range(hparams.layers))
        activation = {"tanh": nn.Tanh, "relu": nn.ReLU}[hparams.pooler_activation]
        self.pooler = nn.Sequential(
            nn.Linear(size, size), activation(), nn.Dropout(hparams.dropout)
        )
        self.classifier = Classifier(job, size)

    def forward(self, batch: Tensors) -> Tensor:
        rows, steps = batch["ids"].shape
        present = layers.present(batch["length"], steps)
        places = present.flatten().nonzero()[:, 0] if self.packed else None

        def pack(x: Tensor) -> Tensor:
            return x.flatten(0, 1) if places is None else x.flatten(0, 1).index_select(0, places)

        def unpack(x: Tensor) -> Tensor:
            if places is not None:
                x = x.new_zeros(rows * steps, x.shape[1]).index_copy_(0, places, x)
            return x.view(rows, steps, -1)

        x = self.words(pack(batch["ids"]))
        x = x + self.segments(pack(batch["segments"])) if self.segments else x
        x = self.norm(x + self.positions(pack(torch.arange(steps).expand(rows, steps))))
        *earlier, last = self.layers
        mask = present[:, None, None]
        for layer in earlier:
            x = layer(x, unpack(layer.get_submodule("key_value")(x)), mask, pack, unpack)
        memory = unpack(last.get_submodule("key_value")(x))
        x = last(unpack(x)[:, 0], memory, mask, lambda y: y[:, 0], lambda y: y[:, None])
        return self.classifier(self.pooler(x), batch["labels"])
