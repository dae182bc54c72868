"""Hugging Face checkpoints for tests: real ones from the Hub, and a small made-up one."""

import dataclasses
import json
import os
import string

import numpy as np
import pytest
import safetensors.numpy

from input_fns import DataError, Encoding
from input_fns.features.wordpiece import WordPieces
from input_fns.pretrained.hub import Repository
from input_fns.sources.source import Layout

TINY = "google/bert_uncased_L-2_H-128_A-2"
_LARGER = (
    "sentence-transformers/all-MiniLM-L6-v2",
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
)
_opt_in = pytest.mark.skipif(
    not os.environ.get("ZOO_LARGE_CHECKPOINTS"), reason="set ZOO_LARGE_CHECKPOINTS=1; it takes 5 GB"
)
REAL = [TINY, *(pytest.param(name, marks=_opt_in) for name in _LARGER)]
_TOKENIZER_FILES = ("config.json", "tokenizer_config.json", "tokenizer.json", "vocab.txt")
_OTHER_FILES = ("preprocessor_config.json", "1_Pooling/config.json", "model.safetensors")

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *string.ascii_lowercase]
PIECES += [f"##{letter}" for letter in string.ascii_lowercase]
CONFIG = {
    "model_type": "bert",
    "vocab_size": len(PIECES) + 3,
    "hidden_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 12,
    "max_position_embeddings": 24,
}


def large(*names):
    return [pytest.param(name, marks=_opt_in) for name in names]


def downloaded(name, *, whole=True):
    """The folder of a checkpoint in the Hub's cache. Skips the test where it cannot be had."""
    from huggingface_hub import try_to_load_from_cache

    last = "model.safetensors" if whole else "tokenizer.json"
    if not isinstance(try_to_load_from_cache(name, last), str):
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("ZOO_OFFLINE")
            try:
                repository = Repository(name)
                for file in _TOKENIZER_FILES + _OTHER_FILES * whole:
                    repository.read(file)
            except DataError as error:
                pytest.skip(str(error))
    return os.path.dirname(try_to_load_from_cache(name, last))


def fitted_pieces(directory, texts=(), **encoding):
    os.makedirs(directory, exist_ok=True)
    feature = WordPieces(Layout(), Encoding(**encoding), str(directory))
    return dataclasses.replace(feature, fitted=feature.fit_pieces(texts))


def made_up_weights():
    """Under the names of the first BERT releases, with gamma and beta."""
    shapes = {
        "embeddings.word_embeddings.weight": (CONFIG["vocab_size"], 8),
        "embeddings.position_embeddings.weight": (24, 8),
        "embeddings.token_type_embeddings.weight": (2, 8),
    }
    layer = "encoder.layer.0"
    dense = {f"{layer}.attention.self.{part}": (8, 8) for part in ("query", "key", "value")}
    dense |= {f"{layer}.attention.output.dense": (8, 8), "pooler.dense": (8, 8)}
    dense |= {f"{layer}.intermediate.dense": (12, 8), f"{layer}.output.dense": (8, 12)}
    for name, shape in dense.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    for name in ("embeddings", f"{layer}.attention.output", f"{layer}.output"):
        shapes |= {f"{name}.LayerNorm.gamma": (8,), f"{name}.LayerNorm.beta": (8,)}
    random = np.random.default_rng(0)
    return {f"bert.{n}": random.normal(size=s).astype(np.float32) for n, s in shapes.items()}


def made_up(folder, **config):
    folder.mkdir(parents=True)
    (folder / "config.json").write_text(json.dumps(CONFIG | config))
    (folder / "vocab.txt").write_text("\n".join(PIECES) + "\n")
    safetensors.numpy.save_file(made_up_weights(), folder / "model.safetensors")
    return folder
