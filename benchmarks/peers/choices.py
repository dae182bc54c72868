"""How each peer runs each model: the fastest way among those tried. `--flip` tries another."""

MEANINGS = {
    "compile": "torch.compile",
    "jit_compile": "Keras with XLA",
    "sparse": "sparse embedding gradients and SparseAdam, in place of fused dense Adam",
    "packed": "no arithmetic on padding: packed sequences, or dense layers on real tokens alone",
    "convolve": "PyTorch runs large dense layers as 1x1 convolutions, by oneDNN in place of MKL",
    "many_steps": "Keras's steps_per_execution",
    "onednn": "Keras with TensorFlow's oneDNN ops",
    "unroll": "Keras unrolls a recurrent layer whose length is fixed",
    "keep_memory": "malloc keeps what is freed, as with the allocators that PyTorch recommends",
}

# With the choices left out, each peer was slower or within the noise. These were tried: compile and
# many_steps on the first six, and going without onednn on all but mnist_cnn; sparse on those with a
# table; packed on bert and tagger; and jit_compile, which cannot compile tagger or lm, since the
# shapes of their spellings and sampled words depend on the data. Of the models without a Keras
# peer, compile was tried on tabular, vision and seq2seq; sparse on tabular and parser; and packed
# on seq2seq and parser. Sparse would change distilbert's optimizer. Convolve was tried on every
# model but seq2seq.
_FASTEST = {
    "mnist_cnn": {"pytorch": "convolve", "keras": "onednn"},
    "dnn_classifier": {"pytorch": "convolve", "keras": "onednn many_steps"},
    "gru_classifier": {"pytorch": "packed convolve", "keras": "onednn many_steps"},
    "bert": {"pytorch": "packed sparse", "keras": "onednn many_steps packed"},
    "tagger": {"pytorch": "sparse convolve", "keras": "onednn many_steps"},
    "lm": {"pytorch": "convolve", "keras": "onednn unroll"},
    "tabular": {"pytorch": "convolve"},
    "vision": {"pytorch": "convolve"},
    "distilbert": {"pytorch": "packed convolve"},
    "seq2seq": {"pytorch": "compile"},
    "parser": {"pytorch": ""},
}

KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1)}


def has_peer(model: str, peer: str) -> bool:
    return peer in _FASTEST[model]


def chosen(model: str, peer: str, flipped: list[str]) -> frozenset[str]:
    return frozenset(["keep_memory", *_FASTEST[model][peer].split()]) ^ frozenset(flipped)
