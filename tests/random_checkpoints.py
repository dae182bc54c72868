"""Small checkpoints with random weights, as Transformers saves them, of every backbone."""

import pytest

ENCODERS = ["bert", "distilbert", "roberta", "xlm-roberta", "mpnet"]
FOR_PHOTOS = ["resnet", "vit", "dinov2"]

_VOCABULARY = 400
_BERT = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
_TEXT = {**_BERT, "intermediate_size": 24, "vocab_size": _VOCABULARY}
_TEXT["max_position_embeddings"] = 302
_CONFIGS = {
    **dict.fromkeys(("bert", "roberta", "xlm-roberta", "mpnet"), _TEXT),
    "distilbert": {**_BERT, "hidden_dim": 24, "vocab_size": _VOCABULARY},
    "gpt2": {
        **_BERT,
        "vocab_size": _VOCABULARY,
        "n_positions": 32,
        "bos_token_id": 0,
        "eos_token_id": 0,
    },
    "t5": {
        "d_model": 16,
        "d_kv": 6,
        "d_ff": 24,
        "num_heads": 2,
        "vocab_size": _VOCABULARY,
        "num_layers": 3,
        "num_decoder_layers": 2,
        "decoder_start_token_id": 0,
        "relative_attention_num_buckets": 8,
        "relative_attention_max_distance": 12,
    },
    "vit": {**_BERT, "intermediate_size": 24, "image_size": 32, "patch_size": 8},
    "dinov2": {**_BERT, "image_size": 70},
    "resnet": {"embedding_size": 8, "hidden_sizes": [16, 32], "depths": [2, 1]},
}
_PROCESSORS = {
    "vit": ("ViT", {"size": {"height": 32, "width": 32}}),
    "dinov2": ("Bit", {"size": {"shortest_edge": 48}, "crop_size": {"height": 42, "width": 42}}),
    "resnet": ("ConvNext", {"size": {"shortest_edge": 32}, "crop_pct": 0.875, "resample": 3}),
}
_PROSE = [
    "The quick brown fox jumps over the lazy dog, and it's raining in Paris.",
    "She wasn't there; they'll play chess with 12 old smiths (or 345)!",
    "A naïve café served 中文 food 😀 to Anna, Bob, Queen Victoria & Xavier?",
] * 3


def save(kind, folder, task="", labels=(), **config):
    """`task` is as in AutoModelFor<task>. Returns the checkpoint's folder."""
    torch, transformers = (pytest.importorskip(name) for name in ("torch", "transformers"))
    named = {"id2label": dict(enumerate(labels))} if labels else {}
    settings = transformers.AutoConfig.for_model(kind, **_CONFIGS[kind] | named | config)
    torch.manual_seed(0)
    model = getattr(transformers, f"AutoModelFor{task}" if task else "AutoModel").from_config(
        settings
    )
    for name, values in model.state_dict().items():
        if values.is_floating_point():  # so that no bias is 0, and no scale 1
            values += 0.2 * (torch.rand_like if "var" in name else torch.randn_like)(values)
    folder = folder / f"{kind}{task}"
    model.save_pretrained(folder)
    if kind in _PROCESSORS:
        name, options = _PROCESSORS[kind]
        getattr(transformers, f"{name}ImageProcessorPil")(**options).save_pretrained(folder)
    else:
        tokenizer_of(kind).save(str(folder / "tokenizer.json"))
    return folder


def tokenizer_of(kind):
    from tokenizers import (
        AddedToken,
        Tokenizer,
        decoders,
        models,
        normalizers,
        pre_tokenizers,
        processors,
        trainers,
    )

    special = ["<s>", "<pad>", "</s>", "<unk>", AddedToken("<mask>", lstrip=True, special=True)]
    processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False)
    options = {"vocab_size": _VOCABULARY, "special_tokens": special, "show_progress": False}
    if kind in ("roberta", "gpt2"):
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        if kind == "gpt2":
            special[:], processor = ["<|endoftext|>"], processors.ByteLevel()
        trainer = trainers.BpeTrainer(
            **options, initial_alphabet=pre_tokenizers.ByteLevel.alphabet()
        )
    elif kind in ("xlm-roberta", "t5"):
        if kind == "t5":
            special[:] = ["<pad>", "</s>", "<unk>"]
            processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.normalizer = normalizers.Sequence(
            [normalizers.Strip(), normalizers.Replace("ß", "ss")]
        )
        tokenizer.pre_tokenizer, tokenizer.decoder = (
            pre_tokenizers.Metaspace(),
            decoders.Metaspace(),
        )
        trainer = trainers.UnigramTrainer(**options, unk_token="<unk>")
    else:
        tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        special.append("[UNK]")
        if kind != "mpnet":
            special[:] = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
            processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
        trainer = trainers.WordPieceTrainer(**options)
    tokenizer.train_from_iterator(_PROSE, trainer)
    tokenizer.post_processor = processor
    return tokenizer


def inputs_for(folder, texts, **options):
    """What Transformers' model takes for some texts or pairs, by the tokenizer.json."""
    import json

    import torch
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.no_truncation()
    tokenizer.enable_padding(pad_id=tokenizer.token_to_id("<pad>") or 0)
    encoded = tokenizer.encode_batch(texts, **options)
    names = {"input_ids": "ids", "attention_mask": "attention_mask"}
    with open(f"{folder}/config.json") as file:
        if json.load(file)["model_type"] == "bert":
            names["token_type_ids"] = "type_ids"
    return {
        name: torch.tensor([getattr(one, key) for one in encoded]) for name, key in names.items()
    }


def processor_of(folder):
    """Transformers' image processor, in its form that needs only Pillow."""
    import transformers

    kind = transformers.AutoConfig.from_pretrained(folder).model_type
    return getattr(transformers, f"{_PROCESSORS[kind][0]}ImageProcessorPil").from_pretrained(folder)
