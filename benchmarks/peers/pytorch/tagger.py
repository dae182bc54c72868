"""tagger: words, spellings and columns, a BiLSTM and a CRF."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.peers.job import Job
from benchmarks.peers.pytorch import layers
from benchmarks.peers.pytorch.layers import Bidirectional, Tensors, embedding


class Crf(nn.Module):
    """As in ours, a step is one product of rescaled probabilities, not a logsumexp over pairs."""

    def __init__(self, states: int) -> None:
        super().__init__()
        self.start, self.end = nn.Parameter(torch.zeros(states)), nn.Parameter(torch.zeros(states))
        self.transitions = nn.Parameter(torch.zeros(states, states))

    @torch.compiler.disable
    @torch.autocast("cpu", enabled=False)
    def forward(self, scores: Tensor, labels: Tensor, length: Tensor) -> Tensor:
        """The loss for each token, on average."""
        steps = torch.arange(scores.shape[1])
        is_first, is_last = steps == 0, steps == length[:, None] - 1
        scores = scores + is_first[:, None] * self.start + is_last[..., None] * self.end
        scores = scores - scores.detach().amax(2, keepdim=True)
        path = scores.gather(2, labels[..., None])[..., 0]
        path = path + functional.pad(self.transitions[labels[:, :-1], labels[:, 1:]], (1, 0))
        moves, (weights, *later) = self.transitions.exp(), scores.exp().unbind(1)
        totals = [weights.sum(1, keepdim=True)]
        for own in later:
            weights = (weights / totals[-1]) @ moves * own
            totals.append(weights.sum(1, keepdim=True))
        losses = torch.cat(totals, dim=1).log() - path
        return (losses * layers.present(length, len(steps))).sum() / length.sum()


class TokenEncoder(nn.Module):
    """A batch -> [B, T, size]."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job, hparams, fitted = job, job.hparams, job.fitted
        self.words = embedding(job, fitted["vocab_size"], hparams.embedding_size)
        self.letters = nn.Embedding(fitted["alphabet_size"], hparams.character_size)
        self.convolution = nn.Linear(3 * hparams.character_size, hparams.character_filters)
        self.columns = nn.ModuleDict(
            {
                n: nn.Embedding(size, hparams.column_size)
                for n, size in fitted["column_sizes"].items()
            }
        )
        inputs = hparams.embedding_size + hparams.character_filters
        inputs += len(self.columns) * hparams.column_size
        self.lstms = nn.ModuleList()
        for units in hparams.units:
            self.lstms.append(Bidirectional(job, nn.LSTM, inputs, units))
            inputs = 2 * units
        self.size = inputs

    @torch.compiler.disable
    def spell(self, characters: Tensor) -> Tensor:
        """[words, L] -> [words, filters], with no arithmetic on padding."""
        is_real = (characters > 0) | (torch.arange(characters.shape[1]) == 0)
        trigrams = functional.pad(characters, (1, 1)).unfold(1, 3, 1)[is_real]
        x = self.convolution(self.letters(trigrams).flatten(1))
        return torch.segment_reduce(x, "max", lengths=is_real.sum(1), unsafe=True)

    def forward(self, batch: Tensors) -> Tensor:
        hparams, length = self.job.hparams, batch["length"]
        parts = [
            self.words(layers.drop_words(self.job, batch["words"])),
            functional.embedding(batch["spellings"], self.spell(batch["characters"])),
        ]
        for name, column in self.columns.items():
            is_dropped = torch.rand(len(length), 1) < hparams.column_dropout
            parts.append(column(batch[name].masked_fill(is_dropped, 1)))
        x = torch.cat(parts, dim=2)
        for lstm in self.lstms:
            x = lstm(functional.dropout(x, hparams.dropout), length)
        return x


class Tagger(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.encoder, self.dropout = TokenEncoder(job), nn.Dropout(job.hparams.dropout)
        self.logits, self.crf = nn.Linear(self.encoder.size, job.classes), Crf(job.classes)

    def forward(self, batch: Tensors) -> Tensor:
        scores = self.logits(self.dropout(self.encoder(batch)))
        return self.crf(scores, batch["labels"], batch["length"])
