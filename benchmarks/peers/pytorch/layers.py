"""What several of the networks share."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import rnn

from benchmarks.peers.job import Job

Tensors = dict[str, Tensor]

_LARGE_PRODUCT = 3e7  # multiplications


def embedding(job: Job, entries: int, size: int, deviation: float = 0.1) -> nn.Embedding:
    layer = nn.Embedding(entries, size, sparse="sparse" in job.choices)
    nn.init.normal_(layer.weight, std=deviation)
    if layer.sparse and "compile" in job.choices:  # it compiles no sparse gradient
        layer.forward = torch.compiler.disable(layer.forward)
    return layer


def drop_ids(ids: Tensor, unknown: Tensor | int, rate: Tensor | float) -> Tensor:
    return torch.where(torch.rand(ids.shape) < rate, unknown, ids)


def drop_words(job: Job, ids: Tensor) -> Tensor:
    rarity = (3 * ids / job.fitted["vocab_size"]).clamp(max=1)
    return drop_ids(
        ids, 1, (job.hparams.rare_word_dropout * rarity).clamp(job.hparams.word_dropout)
    )


def present(length: Tensor, steps: int) -> Tensor:
    return torch.arange(steps) < length[:, None]


class LinearByConvolution(torch.overrides.TorchFunctionMode):
    """Runs large dense layers as 1x1 convolutions, which go to oneDNN and not to MKL.

    In float32 on an AMD CPU with AVX-512, MKL's products reach only half of oneDNN's speed.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func is not functional.linear or args[0].numel() * len(args[1]) < _LARGE_PRODUCT:
            return func(*args, **kwargs or {})
        x, kernel, *bias = args
        image = x.reshape(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)  # channels last, so no copy
        y = functional.conv2d(image, kernel[..., None, None], *bias)
        return y.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


class Classifier(nn.Module):
    """Hidden layers, the logits and the loss."""

    def __init__(
        self, job: Job, inputs: int, sizes: Sequence[int] = (), norm: bool = False
    ) -> None:
        super().__init__()
        self.smoothing = job.hparams.label_smoothing
        self.layers = nn.Sequential()
        for units in sizes:
            self.layers.append(nn.Linear(inputs, units, bias=not norm))
            if norm:
                self.layers.append(nn.BatchNorm1d(units))
            self.layers.extend([nn.ReLU(inplace=True), nn.Dropout(job.hparams.dropout)])
            inputs = units
        self.layers.append(nn.Linear(inputs, job.classes))

    def forward(self, x: Tensor, labels: Tensor) -> Tensor:
        return functional.cross_entropy(self.layers(x), labels, label_smoothing=self.smoothing)


class Bidirectional(nn.Module):
    """[B, T, inputs] -> [B, T, 2 * units]. Padding changes no result."""

    def __init__(self, job: Job, kind: type[nn.GRU | nn.LSTM], inputs: int, units: int) -> None:
        super().__init__()
        self.packed = "packed" in job.choices
        self.parts = nn.ModuleList(
            kind(inputs, units, batch_first=True, bidirectional=self.packed)
            for _ in range(1 if self.packed else 2)
        )

    def forward(self, x: Tensor, length: Tensor) -> Tensor:
        if self.packed:
            packed = rnn.pack_padded_sequence(x, length.clamp(min=1), True, enforce_sorted=False)
            return rnn.pad_packed_sequence(self.parts[0](packed)[0], True, 0, x.shape[1])[0]
        # oneDNN's kernel takes no packed sequence, so the second direction reads a reversed copy.
        batch, steps = x.shape[:2]
        places = (length[:, None] - 1 - torch.arange(steps)) % steps
        places = (places + steps * torch.arange(batch)[:, None]).flatten()

        def flipped(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, places).view(batch, steps, -1)

        return torch.cat([self.parts[0](x)[0], flipped(self.parts[1](flipped(x))[0])], dim=2)
