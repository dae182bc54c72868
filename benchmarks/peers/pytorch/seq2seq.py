"""seq2seq: a pointer-generator with coverage. Only the recurrence is inside the loop over time."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.peers.job import Job
from benchmarks.peers.pytorch import layers
from benchmarks.peers.pytorch.layers import Bidirectional, Tensors, embedding

_END, _UNKNOWN = 0, 1


class Step(nn.Module):
    """From a state to the next: the cell, output, context, attention and coverage."""

    def __init__(self, width: int, units: int, attention: int) -> None:
        super().__init__()
        self.recurrent = nn.Linear(width + units, 4 * units, bias=False)
        self.query = nn.Linear(units, attention, bias=False)
        self.places = nn.Linear(3, attention, bias=False)
        self.score = nn.Parameter(torch.full([attention], attention**-0.5))

    def forward(
        self, state: list[Tensor], gates: Tensor, keys: Tensor, values: Tensor, absent: Tensor
    ) -> list[Tensor]:
        cell, output, context, attention, coverage = state
        gates = torch.addmm(gates, torch.cat([context, output], 1), self.recurrent.weight.T)
        i, f, g, o = gates.chunk(4, dim=1)
        cell = torch.addcmul(f.sigmoid() * cell, i.sigmoid(), g.tanh())
        output = o.sigmoid() * cell.tanh()
        places = torch.stack([coverage, attention, functional.pad(attention, (1, -1))], dim=2)
        energy = (keys + self.query(output)[:, None]).flatten(0, 1)  # [B * S, attention]
        energy = torch.addmm(energy, places.flatten(0, 1), self.places.weight.T, alpha=4).tanh_()
        logits = torch.addmm(absent, energy, self.score[:, None])
        attention = logits.view_as(attention).softmax(1)
        context = torch.bmm(attention[:, None], values).squeeze(1)
        return [cell, output, context, attention, coverage + attention]


class Seq2Seq(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.hparams = hparams = job.hparams
        size, units, tokens = (
            hparams.embedding_size,
            hparams.decoder_units,
            job.fitted["vocab_size"],
        )
        self.words = embedding(job, tokens, size, 0.3)
        self.columns = embedding(job, job.fitted["columns"], size, 0.3)
        self.lstms, width = nn.ModuleList(), size
        for each in hparams.units:
            self.lstms.append(Bidirectional(job, nn.LSTM, width, each))
            width = 2 * each
        self.tags = nn.Linear(size, width) if job.fitted["tag_columns"] else None
        self.start, self.keys = nn.Linear(width, units), nn.Linear(width, hparams.attention_size)
        self.gates, self.step = (
            nn.Linear(size, 4 * units),
            Step(width, units, hparams.attention_size),
        )
        self.switch = nn.Linear(width + units + size, 1)
        self.logits = nn.Sequential(
            nn.Linear(width + units, units),
            nn.Tanh(),
            nn.Dropout(hparams.dropout),
            nn.Linear(units, tokens),
        )

    def compile(self, **options: Any) -> None:
        """The whole loop would be compiled anew for each number of steps."""
        self.step.compile(**options)

    def encode(self, ids: Tensor, batch: Tensors) -> Tensor:
        is_tag, rate = batch["is_tag"][..., None], self.hparams.dropout
        embedded = self.words(ids) + self.columns(batch["columns"])
        x = embedded.masked_fill(is_tag, 0.0)
        for lstm in self.lstms:
            x = lstm(functional.dropout(x, rate), batch["length"])
        x = torch.where(is_tag, self.tags(embedded).tanh(), x) if self.tags else x
        return functional.dropout(x, rate)

    def forward(self, batch: Tensors) -> Tensor:
        hparams, ids, firsts = self.hparams, batch["ids"], batch["firsts"]
        rate = hparams.word_dropout * (~batch["is_tag"] & (ids != _END))
        ids = layers.drop_ids(ids, _UNKNOWN, rate).gather(1, firsts)
        present = layers.present(batch["length"], ids.shape[1])
        values = self.encode(ids, batch) * present[..., None]  # [B, S, width]
        memory = (self.keys(values), values, torch.where(present, 0.0, -1e9).view(-1, 1))

        places = batch["target_places"]
        targets = torch.where(places >= 0, ids.gather(1, places.clamp(min=0)), batch["targets"])
        previous = functional.pad(targets, (1, -1), value=_END).T
        embedded = functional.dropout(self.words(previous), hparams.dropout)  # [T, B, size]
        mean = values.sum(1) / batch["length"][:, None]
        cell, nowhere = self.start(mean), values.new_zeros(ids.shape)
        states = [[cell, cell.tanh(), mean, nowhere, nowhere]]
        for gates in self.gates(embedded).unbind():
            states.append(self.step(states[-1], gates, *memory))

        step, row = layers.present(batch["steps"], len(embedded)).T.nonzero().unbind(1)
        real = step * len(ids) + row
        _, *parts = zip(*states[1:], strict=True)
        output, context, attention, coverage = (torch.cat(x).index_select(0, real) for x in parts)
        x, targets, places = torch.cat([context, output], 1), targets[row, step], places[row, step]
        inputs = torch.cat([x, embedded.flatten(0, 1).index_select(0, real)], dim=1)
        writes = self.switch(inputs).float().sigmoid().squeeze(1)
        written = self.logits(x).float().softmax(1).gather(1, targets[:, None]).squeeze(1)
        written = written * ((targets != _UNKNOWN) | (places < 0))
        copied = (attention.float() * (places[:, None] == firsts[row])).sum(1)
        repeats = torch.minimum(attention, coverage - attention).sum(1)
        likelihood = torch.lerp(copied, written, writes)
        return (hparams.coverage_weight * repeats - (likelihood + 1e-12).log()).mean()
