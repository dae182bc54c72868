"""vision: augmentation, DINOv2 with every block tuned, and the layers on top."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.peers.job import Job
from benchmarks.peers.pytorch.layers import Classifier, Tensors


class ScaledLinear(nn.Linear):
    """LayerScale costs less on the kernel than on every token."""

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__(inputs, units)
        self.scale = nn.Parameter(torch.ones(units))

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight * self.scale[:, None], self.bias * self.scale)


class Block(nn.Module):
    def __init__(self, size: int, wide: int, heads: int) -> None:
        super().__init__()
        self.heads, self.output = heads, ScaledLinear(size, size)
        self.qkv = nn.Sequential(nn.LayerNorm(size, 1e-6), nn.Linear(size, 3 * size))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(size, 1e-6), nn.Linear(size, wide), nn.GELU(), ScaledLinear(wide, size)
        )

    def forward(self, x: Tensor) -> Tensor:
        parts = self.qkv(x).unflatten(2, (3, self.heads, -1)).unbind(2)  # each [B, T, heads, D]
        query, key, value = (part.transpose(1, 2) for part in parts)
        if x.dtype == torch.bfloat16:  # where plain products beat the fused kernel
            mixed = (query * query.shape[3] ** -0.5 @ key.mT).softmax(3) @ value
        else:
            mixed = functional.scaled_dot_product_attention(query, key, value)
        x = x + self.output(mixed.transpose(1, 2).flatten(2))
        return x + self.feed_forward(x)


class Dinov2(nn.Module):
    """[B, 3, side, side] -> [B, 2 * size]: the first token, and the mean of the others."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        config = job.fitted["pretrained"]["config"]
        size, self.patch = config["hidden_size"], config["patch_size"]
        learnt = config["image_size"] // self.patch
        self.patches = nn.Linear(3 * self.patch**2, size)
        self.first = nn.Parameter(0.02 * torch.randn(2, size))  # the token, and its position
        self.positions = nn.Parameter(0.02 * torch.randn(1, size, learnt, learnt))
        sizes = (size, int(size * config["mlp_ratio"]), config["num_attention_heads"])
        blocks = (Block(*sizes) for _ in range(config["num_hidden_layers"]))
        self.blocks, self.size = nn.Sequential(*blocks, nn.LayerNorm(size, 1e-6)), size

    def forward(self, images: Tensor) -> Tensor:
        x = images.unfold(2, self.patch, self.patch).unfold(3, self.patch, self.patch)
        positions = functional.interpolate(self.positions, x.shape[2:4], mode="bicubic")
        x = self.patches(x.permute(0, 2, 3, 1, 4, 5).flatten(3).flatten(1, 2))  # [B, patches, size]
        added = torch.cat([self.first.sum(0, keepdim=True), positions[0].flatten(1).T])
        x = self.blocks(functional.pad(x, (0, 0, 1, 0)) + added.to(x.dtype))
        return torch.cat([x[:, 0], x[:, 1:].mean(1)], dim=1)


class Vision(nn.Module):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.hparams, self.backbone = job.hparams, Dinov2(job)
        self.mean, self.deviation = (torch.tensor(job.fitted[n]) for n in ("mean", "deviation"))
        self.classifier = Classifier(job, 2 * self.backbone.size, job.hparams.hidden)

    @torch.autocast("cpu", enabled=False)
    def augment(self, images: Tensor) -> Tensor:
        hparams = self.hparams
        across, down, turn, grow, side = 2 * torch.rand(5, len(images)) - 1
        angle, scale = turn * math.radians(hparams.max_rotation), 1 + grow * hparams.max_zoom
        cos, sin, shift = scale * angle.cos(), scale * angle.sin(), 2 * hparams.max_shift
        mirror = side.sign() if hparams.flip else 1.0
        entries = [mirror * cos, -sin, across * shift, mirror * sin, cos, down * shift]
        grid = functional.affine_grid(torch.stack(entries, 1).view(-1, 2, 3), images.shape, False)
        return functional.grid_sample(images, grid, padding_mode="border", align_corners=False)

    def forward(self, batch: Tensors) -> Tensor:
        images = ((batch["image"] - self.mean) / self.deviation).permute(0, 3, 1, 2)
        images = self.augment(images) if self.hparams.augment else images
        x = functional.normalize(self.backbone(images)) * (2 * self.backbone.size) ** 0.5
        return self.classifier(functional.dropout(x, self.hparams.dropout), batch["labels"])
