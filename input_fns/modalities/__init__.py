"""The kinds of input: images, table rows, texts, tagged sentences and numeric sequences."""

import pkgutil

from input_fns.modalities.base import Modality
from input_fns.schema import Schema
from input_fns.sources.source import Layout

_BY_NAME = {
    "image": "ImageModality",
    "masked_text": "MaskedTextModality",
    "sequence": "SequenceModality",
    "stream": "StreamModality",
    "table": "TableModality",
    "tensor": "TensorModality",
    "text": "TextModality",
    "tokens": "TokensModality",
    "wordpiece": "WordPieceModality",
}


def name_for(layout: Layout) -> str:
    kind = layout.inputs[0].kind
    return "table" if kind in ("number", "category") else kind


def modality_of(schema: Schema) -> Modality:
    """Each is in the module of its name, and a run imports only its own."""
    name = schema["modality"]
    modality: Modality = pkgutil.resolve_name(f"{__name__}.{name}:{_BY_NAME[name]}")(schema)
    return modality
