"""Takes over a Hugging Face checkpoint's tokenizer. One that would give other ids is refused."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from input_fns.pretrained.description import PretrainedModel
from input_fns.pretrained.hub import Repository
from input_fns.tokenizers import vocabulary
from input_fns.tokenizers.bpe import BytePairs
from input_fns.tokenizers.pieces import (
    BERT_PIECES,
    VOCABULARY,
    AddedToken,
    PieceVocabulary,
    Tokenizer,
)
from input_fns.tokenizers.unigram import Unigram
from input_fns.tokenizers.wordpiece.tokenizer import WordPiece

# By the name that tokenizer.json gives them.
TOKENIZERS: dict[str, type[Tokenizer]] = {
    "WordPiece": WordPiece,
    "BPE": BytePairs,
    "Unigram": Unigram,
}

_FAIRSEQ = {"pad": "<pad>", "unknown": "<unk>", "cls": "<s>", "sep": "</s>", "mask": "<mask>"}
# The special pieces of each class of tokenizer. Its name is also that of a model_type.
_CLASSES = {
    "bert": BERT_PIECES,
    "distilbert": BERT_PIECES,
    "mpnet": _FAIRSEQ | {"unknown": "[UNK]"},
    "roberta": _FAIRSEQ,
    "xlmroberta": _FAIRSEQ,
    "t5": {"pad": "<pad>", "unknown": "<unk>", "cls": "<pad>", "sep": "</s>", "mask": "<unk>"},
    "gpt2": dict.fromkeys(BERT_PIECES, "<|endoftext|>"),
}
_PLAIN_CLASSES = ("pretrained", "tokenizersbackend")  # they add nothing to tokenizer.json
_KEYS = {"pad": "pad", "unknown": "unk", "cls": "cls bos", "sep": "sep eos", "mask": "mask"}
_ADVICE = "choose another checkpoint"


def adopt(repository: Repository, model: PretrainedModel, directory: str) -> PieceVocabulary:
    """Writes the vocabulary, with one piece for each row of the embedding table."""
    settings = repository.read_json("special_tokens_map.json")
    settings |= repository.read_json("tokenizer_config.json")
    special = _special_pieces(settings, model)
    stated = repository.read_json("tokenizer.json")
    if not stated.get("model"):
        stated |= _from_older_files(repository, settings)
    try:
        return _adopt(stated | {"settings": settings}, special, repository, model, directory)
    except (LookupError, TypeError, AttributeError) as error:
        raise repository.error("its tokenizer's files are damaged; download it again") from error


def _adopt(
    stated: dict[str, Any],
    special: dict[str, str],
    repository: Repository,
    model: PretrainedModel,
    directory: str,
) -> PieceVocabulary:
    kind = stated["model"].get("type") or _kind_of(stated["model"])
    if kind not in TOKENIZERS:
        raise repository.error(f"its tokenizer is {kind}, which is not supported; {_ADVICE}")
    ids = stated["model"]["vocab"]
    ids = {piece: n for n, (piece, _) in enumerate(ids)} if kind == "Unigram" else ids
    added = _added_tokens(stated, special, ids, repository)
    size = model.setting("vocab_size", 30522)
    if max(*ids.values(), *(token.id for token in added.values())) >= size:
        raise repository.error(f"has more pieces than its vocab_size of {size}; download it again")
    try:
        rules = TOKENIZERS[kind].adopt(stated, ids, directory)
    except ValueError as error:
        raise repository.error(
            f"its tokenizer {error}, which is not supported; {_ADVICE}"
        ) from None
    # A row with no usable piece gets one with a space in it, which no word can match.
    by_id = {index: piece for piece, index in ids.items() if piece.split() == [piece]}
    pieces = [by_id.get(index, f"[unused {index}]").encode() for index in range(size)]
    vocabulary.write(os.path.join(directory, VOCABULARY), pieces)
    roles = {f"{role}_id": added[piece].id for role, piece in special.items()}
    positions = model.setting("max_position_embeddings", model.setting("n_positions", 512))
    is_fairseq = special["cls"] == _FAIRSEQ["cls"]  # whose positions start after the padding's id
    known = PieceVocabulary(
        kind=kind,
        rules=rules,
        vocab_size=size,
        positions=positions - (roles["pad_id"] + 1) * is_fairseq,
        longest_piece=max(map(len, pieces)),
        added_tokens=tuple(added.values()),
        separators=1 + is_fairseq,
        has_segments=not is_fairseq,
        **roles,
    )
    return _with_its_pairs(known, stated.get("post_processor") or {})


def _special_pieces(settings: Mapping[str, Any], model: PretrainedModel) -> dict[str, str]:
    """By role."""
    named = settings.get("tokenizer_class") or model.config.get("tokenizer_class")
    family = str(named).removesuffix("Fast").removesuffix("Tokenizer").lower()
    if not named or family in _PLAIN_CLASSES:
        family = model.model_type.replace("-", "")
    if family not in _CLASSES:
        what = f"tokenizer is {named}" if named else f"architecture is {model.model_type}"
        raise model.error(f"its {what}, which is not supported; {_ADVICE}")

    def piece(role: str) -> str:
        keys = _KEYS[role].split()[:: -1 if family == "gpt2" else 1]
        values = (settings.get(f"{key}_token") for key in keys)
        value = next(filter(None, values), _CLASSES[family][role])
        return str(value.get("content") if isinstance(value, dict) else value)

    return {role: piece(role) for role in _KEYS}


def _from_older_files(repository: Repository, settings: Mapping[str, Any]) -> dict[str, Any]:
    """What tokenizer.json would say."""

    def lines(content: bytes) -> list[str]:
        return [
            line.rstrip() for line in content.decode("utf-8-sig", "replace").rstrip().split("\n")
        ]

    if content := repository.read("vocab.txt"):
        ids = {line: index for index, line in enumerate(lines(content))}
        return {"model": {"type": "WordPiece", "vocab": ids}}
    if (content := repository.read("merges.txt")) is None:
        raise repository.lacks("vocab.txt or tokenizer.json", "save its tokenizer beside it")
    merges = [line for line in lines(content) if not line.startswith("#version")]
    return {
        "model": {"type": "BPE", "vocab": repository.read_json("vocab.json"), "merges": merges},
        "pre_tokenizer": {
            "type": "ByteLevel",
            "add_prefix_space": settings.get("add_prefix_space"),
        },
    }


def _kind_of(model: Mapping[str, Any]) -> str:
    """Early files do not state it."""
    return "BPE" if "merges" in model else "Unigram" if "unk_id" in model else "WordPiece"


def _added_tokens(
    stated: Mapping[str, Any],
    special: Mapping[str, str],
    ids: Mapping[str, int],
    repository: Repository,
) -> dict[str, AddedToken]:
    numbered = stated["settings"].get("added_tokens_decoder", {})
    listed = [
        *({"content": p, "id": n} for p, n in repository.read_json("added_tokens.json").items()),
        *({**token, "id": int(number)} for number, token in numbered.items()),
        *stated.get("added_tokens", []),
    ]
    found = {piece: AddedToken(piece, ids[piece]) for piece in special.values() if piece in ids}
    is_cleaned = bool(stated.get("normalizer")) or "merges" not in stated["model"]
    for piece, token in {token["content"]: token for token in listed}.items():
        is_special = token.get("special") or piece in special.values()
        is_verbatim = is_special or not (is_cleaned and token.get("normalized", True))
        if is_verbatim and not token.get("single_word"):
            sides = (bool(token.get(side)) for side in ("lstrip", "rstrip"))
            found[piece] = AddedToken(piece, token["id"], *sides)
        elif piece not in ids:
            raise repository.error(f"adds {piece!r} to its vocabulary, which is not supported")
    for piece in (piece for piece in special.values() if piece not in found):
        raise repository.error(f"its vocabulary lacks {piece}; {_ADVICE}")
    return found


def _with_its_pairs(known: PieceVocabulary, processor: Mapping[str, Any]) -> PieceVocabulary:
    if not (parts := processor.get("pair")):
        return known
    return dataclasses.replace(
        known,
        separators=max(1, len(parts) - 4),
        has_segments=any(one["type_id"] for part in parts for one in part.values()),
    )
