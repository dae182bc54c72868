"""What a kind of problem means outside the graph: its scores, predictions and mistakes."""

import pkgutil

from input_fns.schema import Schema
from zoo.tasks.task import Task

# By modality; any other is classified.
_BY_MODALITY = {
    "masked_text": "masked_words:MaskedWords",
    "stream": "language_modelling:LanguageModelling",
    "tensor": "task:Task",
    "tokens": "tagging:Tagging",
    "wordpiece": "pieces:PieceClassification",
}


def task_of(schema: Schema) -> Task:
    name = _BY_MODALITY.get(schema["modality"], "classification:Classification")
    task: Task = pkgutil.resolve_name(f"{__name__}.{name}")(schema)
    return task
