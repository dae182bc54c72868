"""A Hugging Face BERT checkpoint's architecture and vocabulary. Anything else is refused."""

from typing import Any

from input_fns.tokenizers.wordpiece.hub import Repository
from input_fns.tokenizers.wordpiece.words import SPECIAL_PIECES, Rules

# Our name, Hugging Face's, and its default.
_SETTINGS = (
    ("layers", "num_hidden_layers", 12),
    ("hidden_size", "hidden_size", 768),
    ("heads", "num_attention_heads", 12),
    ("intermediate_size", "intermediate_size", 3072),
    ("segments", "type_vocab_size", 2),
    ("positions", "max_position_embeddings", 512),
    ("vocab_size", "vocab_size", 30522),
    ("epsilon", "layer_norm_eps", 1e-12),
)
_SUPPORTED = {  # the first is the default
    "hidden_act": ("gelu", "gelu_new", "relu"),
    "position_embedding_type": ("absolute",),
    "is_decoder": (False,),
    "tie_word_embeddings": (True,),
}
_ADVICE = "choose a BERT, such as google-bert/bert-base-uncased"


def read_architecture(repository: Repository) -> dict[str, Any]:
    config = repository.read_json("config.json")
    if not config:
        raise repository.lacks("config.json", "name the folder that save_pretrained wrote")
    if "format_version" in config and "hparams" in config:
        raise repository.error("is a run of this program; name it with --warm_start_from")
    # The first checkpoints do not state their type.
    kind = config.get("model_type", "bert" if "type_vocab_size" in config else "unknown")
    if kind != "bert":
        raise repository.error(f"its architecture is {kind}, and only bert is read; {_ADVICE}")
    for name, values in _SUPPORTED.items():
        if config.get(name, values[0]) not in values:
            raise repository.error(f"{name}={config[name]} is not supported; {_ADVICE}")
    architecture = {"activation": config.get("hidden_act", "gelu")}
    for ours, theirs, default in _SETTINGS:
        value = architecture[ours] = config.get(theirs, default)
        if not isinstance(value, type(default)) or value <= 0:
            raise repository.error(f"its config.json has {theirs}={value!r}; download it again")
    if architecture["hidden_size"] % architecture["heads"]:
        raise repository.error("in its config.json, the heads do not divide hidden_size")
    return architecture


def read_vocabulary(repository: Repository, size: int) -> tuple[list[str], Rules]:
    """One piece for each of the `size` rows of the embedding table."""
    settings = repository.read_json("tokenizer_config.json")
    whole = repository.read_json("tokenizer.json")
    kind = whole.get("model", {}).get("type", "WordPiece")
    if kind == "WordPiece":
        kind = (settings.get("tokenizer_class") or "BertTokenizer").removesuffix("Fast")
    if kind not in ("BertTokenizer", "PreTrainedTokenizer", "TokenizersBackend"):
        raise repository.error(f"its tokenizer is {kind}, not BERT's WordPiece; {_ADVICE}")

    ids = whole.get("model", {}).get("vocab") or _numbered_lines(repository)
    added = [*whole.get("added_tokens", []), *settings.get("added_tokens_decoder", {}).values()]
    for piece in (token["content"] for token in added):
        if piece not in ids:
            raise repository.error(f"adds {piece!r} to its vocabulary, which is not supported")
    for piece in SPECIAL_PIECES.values():
        if piece not in ids:
            raise repository.error(f"its vocabulary lacks {piece}; {_ADVICE}")
    if max(ids.values()) >= size:
        raise repository.error(f"has more pieces than its vocab_size of {size}; download it again")
    # A row with no usable piece gets one with a space in it, which no word can match.
    by_id = {index: piece for piece, index in ids.items() if piece.split() == [piece]}
    pieces = [by_id.get(index, f"[unused {index}]") for index in range(size)]
    return pieces, _rules(settings, whole.get("normalizer") or {}, pieces)


def _numbered_lines(repository: Repository) -> dict[str, int]:
    content = repository.read("vocab.txt")
    if content is None:
        raise repository.lacks("vocab.txt or tokenizer.json", "save its tokenizer beside it")
    lines = content.decode("utf-8-sig", "replace").rstrip().split("\n")
    return {line.rstrip(): index for index, line in enumerate(lines)}


def _rules(settings: dict[str, Any], normalizer: dict[str, Any], pieces: list[str]) -> Rules:
    def stated(in_settings: str, in_normalizer: str, default: bool) -> bool:
        values = (settings.get(in_settings), normalizer.get(in_normalizer), default)
        return next(bool(value) for value in values if value is not None)

    lowercase = stated("do_lower_case", "lowercase", "A" not in pieces)
    return Rules(
        lowercase=lowercase,
        strip_accents=stated("strip_accents", "strip_accents", lowercase),
        split_chinese=stated("tokenize_chinese_chars", "handle_chinese_chars", True),
    )
