"""tabular, on numbers and categories. As in ours, a member scales the kernel and not the inputs."""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.peers.job import Job
from benchmarks.peers.pytorch import layers
from benchmarks.peers.pytorch.layers import Classifier, Tensors, embedding


class Numbers(nn.Module):
    """[B, bins + flags] -> [B, columns * size], by one product for all the columns."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        columns, size = job.fitted["number_bins"], job.hparams.embedding_size
        counts = torch.tensor([len(column["means"]) for column in columns])
        flagged = torch.tensor([column["has_missing"] for column in columns]).nonzero()[:, 0]
        owners = torch.cat([torch.repeat_interleave(counts), flagged])
        own = [(owners == index).nonzero()[:, 0] for index in range(len(columns))]
        places = nn.utils.rnn.pad_sequence(own, batch_first=True, padding_value=-1)
        self.places, self.is_real = places.clamp(min=0), (places >= 0)[..., None]  # [columns, most]
        self.gains = ((places < counts.sum()) * 2 / counts[:, None].sqrt())[..., None]
        self.slopes = nn.Parameter(0.5 * torch.randn(len(columns), 1, size))
        self.bends = nn.Parameter(torch.zeros(len(owners), size))

    def forward(self, encoded: Tensor) -> Tensor:
        kernels = self.slopes * self.gains + functional.embedding(self.places, self.bends)
        x = encoded.gather(1, self.places.view(1, -1).expand(len(encoded), -1))
        x = x.unflatten(1, self.places.shape).transpose(0, 1)  # [columns, B, most]
        return torch.bmm(x, kernels * self.is_real).transpose(0, 1).flatten(1)


class Tabular(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.hparams = hparams = job.hparams
        size, members, categories = hparams.embedding_size, hparams.members, job.shape("categories")
        self.numbers, self.unknown = Numbers(job), torch.arange(categories[1])
        self.embedding = embedding(job, job.fitted["vocab_size"], size)
        sizes = [size * (len(self.numbers.slopes) + categories[1]), *hparams.hidden]
        self.kernels = nn.ParameterList(
            nn.Linear(inputs, units).weight for inputs, units in itertools.pairwise(sizes)
        )
        self.biases = nn.ParameterList(torch.zeros(members * units) for units in hparams.hidden)
        self.input_scale = nn.Parameter(torch.randn(members * sizes[0]))
        self.output_scale = nn.Parameter(torch.randn(members * sizes[-1]).sign())
        self.classifier = Classifier(job, sizes[-1])

    def forward(self, batch: Tensors) -> Tensor:
        members, rate = self.hparams.members, self.hparams.dropout
        ids = layers.drop_ids(batch["categories"], self.unknown, self.hparams.category_dropout)
        x = torch.cat([self.numbers(batch["numbers"]), self.embedding(ids).flatten(1)], dim=1)
        (first, bias), *later = zip(self.kernels, self.biases, strict=True)
        first = (self.input_scale.view(members, 1, -1) * first).flatten(0, 1)
        x = functional.dropout(functional.linear(x, first, bias).relu_(), rate)  # [B, K * units]
        for kernel, bias in later:
            x = functional.linear(x.view(-1, kernel.shape[1]), kernel).view(len(x), -1)
            x = functional.dropout((x + bias.to(x.dtype)).relu_(), rate)
        x = (x * self.output_scale.to(x.dtype)).view(len(x) * members, -1)
        return self.classifier(x, batch["labels"][:, None].expand(-1, members).flatten())
