"""The loop: autocast, clipping, fused Adam and a moving average."""

import itertools

import torch
from torch import Tensor, nn

from benchmarks.peers.job import Job, OnSteps, Outcome
from benchmarks.peers.pytorch.bert import Bert
from benchmarks.peers.pytorch.classifiers import DnnClassifier, GruClassifier, MnistCnn
from benchmarks.peers.pytorch.lm import Lm
from benchmarks.peers.pytorch.tagger import Tagger

NETWORKS: dict[str, type[nn.Module]] = {
    "mnist_cnn": MnistCnn,
    "dnn_classifier": DnnClassifier,
    "gru_classifier": GruClassifier,
    "bert": Bert,
    "tagger": Tagger,
    "lm": Lm,
}


class Update:
    def __init__(self, network: nn.Module, job: Job) -> None:
        self._hparams = hparams = job.hparams
        self._weights: list[Tensor] = list(network.parameters())
        embeddings = (m for m in network.modules() if isinstance(m, nn.Embedding))
        self._tables = [embedding.weight for embedding in embeddings if embedding.sparse]
        self._dense = [w for w in self._weights if not any(w is table for table in self._tables)]
        self.averages = [w.detach().clone() for w in self._weights if hparams.ema_decay]
        groups = [
            {
                "params": [w for w in self._dense if w.ndim > 1],
                "weight_decay": hparams.weight_decay,
            },
            {"params": [w for w in self._dense if w.ndim == 1], "weight_decay": 0.0},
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
    batches = [{name: torch.from_numpy(x) for name, x in b.items()} for b in job.batches]
    batches = [
        {n: x.long() if x.dtype == torch.int32 else x for n, x in b.items()} for b in batches
    ]
    for batch in itertools.cycle(batches):
        with torch.autocast("cpu", torch.bfloat16, is_mixed):
            loss = network(batch)
        loss.backward()
        update()
        if not on_steps(1):
            break
    return Outcome(parameters(network), loss.item())
