"""parser: the tagger's encoder, and biaffine scores of arcs and relations on real words alone."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.peers.job import Job
from benchmarks.peers.pytorch import layers
from benchmarks.peers.pytorch.layers import Tensors
from benchmarks.peers.pytorch.tagger import TokenEncoder


class Parser(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        arc, relation = job.hparams.arc_size, job.hparams.relation_size
        self.encoder, self.rate = TokenEncoder(job), job.hparams.dropout
        self.sizes = (arc, relation)
        # A word as a dependent and as a head, each for arcs and for relations, in one product.
        self.views = nn.Linear(self.encoder.size, 2 * (arc + relation))
        self.root = nn.Parameter(0.1 * torch.randn(arc + relation))
        self.arcs, self.tags = nn.Linear(arc, arc), nn.Linear(self.encoder.size, job.fitted["tags"])
        self.relations = nn.Linear(relation, job.classes * (relation + 1))

    def forward(self, batch: Tensors) -> Tensor:
        rows, steps = batch["words"].shape
        present = layers.present(batch["length"], steps)
        places = present.flatten().nonzero()[:, 0]

        def pack(x: Tensor) -> Tensor:
            return x.flatten(0, 1).index_select(0, places)

        def unpack(x: Tensor) -> Tensor:
            return (
                x.new_zeros(rows * steps, x.shape[1]).index_copy(0, places, x).view(rows, steps, -1)
            )

        x = functional.dropout(pack(self.encoder(batch)), self.rate)  # [N, units]
        views = functional.dropout(functional.leaky_relu(self.views(x), 0.1), self.rate)
        for_arc, for_relation, as_head = views.split([*self.sizes, sum(self.sizes)], dim=1)
        nodes = torch.cat([self.root.to(views.dtype).expand(rows, 1, -1), unpack(as_head)], dim=1)
        arc_heads, relation_heads = nodes.split(self.sizes, dim=2)  # [B, 1 + T, size]

        is_possible = functional.pad(
            present[:, None] & ~torch.eye(steps, dtype=torch.bool), (1, 0), value=True
        )
        arcs = torch.baddbmm(
            torch.where(is_possible, 0.0, -1e9), unpack(self.arcs(for_arc)), arc_heads.mT
        )
        heads = pack(batch["heads"])
        chosen = relation_heads.flatten(0, 1).index_select(0, places // steps * (steps + 1) + heads)
        forms = self.relations(for_relation).unflatten(1, (-1, self.sizes[1] + 1))
        relations = (forms * functional.pad(chosen, (0, 1), value=1.0)[:, None]).sum(2)
        return (
            functional.cross_entropy(pack(arcs), heads)
            + functional.cross_entropy(relations, pack(batch["relations"]))
            + functional.cross_entropy(self.tags(x), pack(batch["tags"]))
        )
