"""How each peer runs each model: the fastest way among those tried. `--flip` tries another."""

MEANINGS = {
    "compile": "torch.compile",
    "jit_compile": "Keras with XLA",
    "sparse": "sparse embedding gradients and SparseAdam, in place of fused dense Adam",
    "packed": "no arithmetic on padding: packed sequences, or dense layers on real tokens alone",
    "many_steps": "Keras's steps_per_execution",
    "onednn": "Keras with TensorFlow's oneDNN ops",
    "unroll": "Keras unrolls a recurrent layer whose length is fixed",
    "keep_memory": "malloc keeps what is freed, as with the allocators that PyTorch recommends",
}

# Tried, and slower: compile on mnist_cnn; jit_compile on mnist_cnn and dnn_classifier; packed on
# tagger. Within the noise: sparse on gru_classifier, tagger and lm.
_FASTEST = {
    "mnist_cnn": {"pytorch": "keep_memory", "keras": "keep_memory many_steps onednn"},
    "dnn_classifier": {"pytorch": "keep_memory", "keras": "keep_memory many_steps onednn"},
    "gru_classifier": {"pytorch": "keep_memory packed", "keras": "keep_memory many_steps onednn"},
    "bert": {
        "pytorch": "keep_memory packed sparse",
        "keras": "keep_memory many_steps onednn packed",
    },
    "tagger": {"pytorch": "keep_memory sparse", "keras": "keep_memory many_steps onednn"},
    "lm": {"pytorch": "keep_memory", "keras": "keep_memory many_steps onednn unroll"},
}

KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1)}


def chosen(model: str, peer: str, flipped: list[str]) -> frozenset[str]:
    return frozenset(_FASTEST[model][peer].split()) ^ frozenset(flipped)
