"""The kinds of input: images, table rows, texts and numeric sequences."""

from input_fns.modalities.base import Modality
from input_fns.modalities.image import ImageModality
from input_fns.modalities.sequence import SequenceModality
from input_fns.modalities.table import TableModality
from input_fns.modalities.tensor import TensorModality
from input_fns.modalities.text import TextModality
from input_fns.schema import Schema
from input_fns.source import Layout

_BY_NAME: dict[str, type[Modality]] = {
    "image": ImageModality,
    "sequence": SequenceModality,
    "table": TableModality,
    "tensor": TensorModality,
    "text": TextModality,
}


def name_for(layout: Layout) -> str:
    kind = layout.inputs[0].kind
    return "table" if kind in ("number", "category") else kind


def modality_of(schema: Schema) -> Modality:
    return _BY_NAME[schema["modality"]](schema)
