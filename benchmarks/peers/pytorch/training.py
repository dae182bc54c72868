"""The loop: autocast, clipping, fused Adam and a moving average."""

import collections
import contextlib
import dataclasses
import itertools

import torch
from torch import Tensor, nn
from torch.nn import attention

from benchmarks.peers.job import Batch, Job, OnSteps, Outcome
from benchmarks.peers.pytorch.bert import Bert
from benchmarks.peers.pytorch.classifiers import DnnClassifier, GruClassifier, MnistCnn
from benchmarks.peers.pytorch.layers import LinearByConvolution, Tensors
from benchmarks.peers.pytorch.lm import Lm
from benchmarks.peers.pytorch.parser import Parser
from benchmarks.peers.pytorch.seq2seq import Seq2Seq
from benchmarks.peers.pytorch.tabular import Tabular
from benchmarks.peers.pytorch.tagger import Tagger
from benchmarks.peers.pytorch.vision import Vision

NETWORKS: dict[str, type[nn.Module]] = {
    "mnist_cnn": MnistCnn,
    "dnn_classifier": DnnClassifier,
    "gru_classifier": GruClassifier,
    "bert": Bert,
    "tagger": Tagger,
    "lm": Lm,
    "tabular": Tabular,
    "vision": Vision,
    "seq2seq": Seq2Seq,
    "parser": Parser,
}


class Update:
    def __init__(self, network: nn.Module, job: Job) -> None:
        self._hparams = hparams = job.hparams
        self._weights: list[Tensor] = list(network.parameters())
        embeddings = (m for m in network.modules() if isinstance(m, nn.Embedding))
        self._tables = [embedding.weight for embedding in embeddings if embedding.sparse]
        self._dense = [w for w in self._weights if not any(w is table for table in self._tables)]
        self.averages = [w.detach().clone() for w in self._weights if hparams.ema_decay]
        backbone = set(network.backbone.parameters() if isinstance(network, Vision) else ())
        by_settings = collections.defaultdict(list)
        for w in self._dense:
            rate = hparams.backbone_learning_rate if w in backbone else hparams.learning_rate
            by_settings[rate, hparams.weight_decay if w.ndim > 1 else 0.0].append(w)
        groups = [
            {"params": weights, "lr": rate, "weight_decay": decay}
            for (rate, decay), weights in by_settings.items()
        ]
        settings = (hparams.learning_rate, (hparams.beta1, hparams.beta2), hparams.epsilon)
        self._optimizers: list[torch.optim.Optimizer]
        self._optimizers = [torch.optim.AdamW(groups, *settings, fused=True)]
        if self._tables:
            self._optimizers.append(torch.optim.SparseAdam(self._tables, *settings))

    @torch.no_grad()
    def __call__(self) -> None:
        hparams = self._hparams
        gradients = [w.grad for w in self._dense if w.grad is not None]
        for table in self._tables:
            assert table.grad is not None
            table.grad = table.grad.coalesce()
            gradients.append(table.grad.values())
            if hparams.weight_decay:
                table[table.grad.indices()[0]] *= 1 - hparams.learning_rate * hparams.weight_decay
        norm = nn.utils.get_total_norm(gradients, foreach=True)
        if norm > hparams.clip_threshold:
            torch._foreach_mul_(gradients, hparams.clip_threshold / norm)
        for optimizer in self._optimizers:
            optimizer.step()
            optimizer.zero_grad()
        if self.averages:
            torch._foreach_lerp_(self.averages, self._weights, 1 - hparams.ema_decay)


def parameters(network: nn.Module) -> int:
    total = sum(weights.numel() for weights in network.parameters())
    for layer in network.modules():
        if isinstance(layer, nn.RNNBase):
            doubled = 4 if isinstance(layer, nn.LSTM) else 2
            total -= doubled * layer.hidden_size * layer.num_layers * (1 + layer.bidirectional)
    return total


def as_tensors(batch: Batch) -> Tensors:
    tensors = {name: torch.from_numpy(x) for name, x in batch.items()}
    return {name: x.long() if x.dtype == torch.int32 else x for name, x in tensors.items()}


def matrix_flops(job: Job) -> int:
    """Of the products and convolutions in a typical step, forward and backward."""
    from torch.utils.flop_counter import FlopCounterMode

    network = NETWORKS[job.model](dataclasses.replace(job, choices=frozenset(["packed"])))
    # The counter cannot see inside oneDNN's LSTM or fused attention, so plain products stand in.
    with (
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        attention.sdpa_kernel(attention.SDPBackend.MATH),
        FlopCounterMode(display=False) as counter,
    ):
        network(as_tensors(job.typical_batch())).backward()
    return int(counter.get_total_flops())


def train(job: Job, on_steps: OnSteps) -> Outcome:
    # As TensorFlow does. The moments of rows that are never used would slow everything down.
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    network = NETWORKS[job.model](job)
    is_mixed = job.hparams.precision == "bfloat16"
    has_lstm = any(isinstance(layer, nn.LSTM) for layer in network.modules())
    if is_mixed and has_lstm and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        raise SystemExit("PyTorch's LSTM cannot run in bfloat16 on this CPU")
    update = Update(network, job)
    if "compile" in job.choices:
        network.compile(dynamic=len(job.one_of_each_shape()) > 1)
    convolves = "convolve" in job.choices and not is_mixed  # bfloat16 goes to oneDNN as it is
    products = LinearByConvolution() if convolves else contextlib.nullcontext()
    for batch in itertools.cycle([as_tensors(batch) for batch in job.batches]):
        with torch.autocast("cpu", torch.bfloat16, is_mixed), products:
            loss = network(batch)
        loss.backward()
        update()
        if not on_steps(1):
            break
    return Outcome(parameters(network), loss.item())
