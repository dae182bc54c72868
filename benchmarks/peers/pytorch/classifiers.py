"""mnist_cnn, dnn_classifier and gru_classifier."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.peers.job import Job
from benchmarks.peers.pytorch import layers
from benchmarks.peers.pytorch.layers import Bidirectional, Classifier, Tensors, embedding


class MnistCnn(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        hparams, (_, height, width, channels) = job.hparams, job.shape("image")
        self.convolutions = nn.Sequential()
        for filters in hparams.filters:
            convolution = nn.Conv2d(channels, filters, hparams.kernel_size, padding="same")
            pool = nn.MaxPool2d(hparams.pool_size, ceil_mode=True)
            self.convolutions.extend([convolution, pool, nn.ReLU()])
            height, width = (-(-side // hparams.pool_size) for side in (height, width))
            channels = filters
        self.convolutions.to(memory_format=torch.channels_last)
        self.classifier = Classifier(job, height * width * channels, hparams.hidden)

    def forward(self, batch: Tensors) -> Tensor:
        x = self.convolutions(batch["image"].permute(0, 3, 1, 2) / 255)
        return self.classifier(x.permute(0, 2, 3, 1).flatten(1), batch["labels"])


class DnnClassifier(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        hparams, columns = job.hparams, job.shape("categories")[1]
        self.unknown, self.rate = torch.arange(columns), hparams.category_dropout
        self.embedding = embedding(job, job.fitted["vocab_size"], hparams.embedding_size)
        inputs = job.shape("numbers")[1] + columns * hparams.embedding_size
        self.classifier = Classifier(job, inputs, hparams.hidden, hparams.batch_norm)

    def forward(self, batch: Tensors) -> Tensor:
        vectors = self.embedding(layers.drop_ids(batch["categories"], self.unknown, self.rate))
        return self.classifier(
            torch.cat([batch["numbers"], vectors.flatten(1)], 1), batch["labels"]
        )


class GruClassifier(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job, hparams = job, job.hparams
        self.words = embedding(job, job.fitted["vocab_size"], hparams.embedding_size)
        self.affixes = embedding(job, job.fitted["affix_count"], hparams.affix_size)
        self.shapes = embedding(job, job.fitted["shape_count"], 16)
        inputs = hparams.embedding_size + 2 * hparams.affix_size + 16
        self.grus = nn.ModuleList()
        for units in hparams.units:
            self.grus.append(Bidirectional(job, nn.GRU, inputs, units))
            inputs = 2 * units
        self.classifier = Classifier(job, 2 * inputs, hparams.hidden, hparams.batch_norm)

    def forward(self, batch: Tensors) -> Tensor:
        hparams, length = self.job.hparams, batch["length"]
        words = self.words(layers.drop_words(self.job, batch["words"]))
        x = torch.cat([words, self.affixes(batch["affixes"]).flatten(2)], dim=2)
        x = functional.dropout(x, hparams.embedding_dropout)
        x = torch.cat([x, self.shapes(batch["shapes"])], dim=2)
        for gru in self.grus:
            x = gru(x, length)
            x = x * functional.dropout(torch.ones_like(x[:, :1]), hparams.dropout)
        present = layers.present(length, x.shape[1])[..., None]
        mean = (x * present).sum(1) / length.clamp(min=1)[:, None]
        largest = x.masked_fill(~present, -1e4).max(1).values
        return self.classifier(torch.cat([mean, largest], dim=1), batch["labels"])
