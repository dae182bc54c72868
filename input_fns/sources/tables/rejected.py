"""The rows that an annotator turned down. Prodigy saves them too, with the label that was wrong."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from input_fns.sources.names import counted, normalise, type_flag
from input_fns.sources.tables import cells
from input_fns.sources.tables.chunk import Chunk, ReadRequest

_ANSWER = "answer"
_TURNED_DOWN = ("reject", "ignore")
_PRODIGY_COLUMNS = {"_input_hash", "_task_hash", "text"}


def left_out(request: ReadRequest, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Unless the flags or the model have a use for the column of answers."""
    where, count = "", 0
    for chunk in chunks:
        if _has_answers(request, chunk):
            is_rejected = np.isin(cells.to_numpy(chunk.strings(_ANSWER)), _TURNED_DOWN)
            where = where or (chunk.where(is_rejected.argmax()) if is_rejected.any() else "")
            count += int(is_rejected.sum())
            others = {name: array for name, array in chunk.columns.items() if name != _ANSWER}
            chunk = chunk.with_columns(others).filter(~is_rejected)
        yield chunk
    if count:
        request.warn(
            f'{where}: has the answer "reject" or "ignore", so it is left out, like '
            f"{counted(count - 1, 'later row')}; {type_flag(_ANSWER, 'category')} keeps them"
        )


def _has_answers(request: ReadRequest, chunk: Chunk) -> bool:
    answers = chunk.columns.get(_ANSWER)
    if answers is None or answers.type != pa.string() or not request.labelled:
        return False
    options, trained = request.options, request.trained
    used = [*options.named_labels, *options.named_texts, *options.column_types]
    used += trained.kinds() if trained else ()
    return (
        request.edition > 1
        and _ANSWER not in map(normalise, filter(None, used))
        and bool(_PRODIGY_COLUMNS & chunk.columns.keys())
        and set() < set(answers.unique().to_pylist()) - {"", None} <= {"accept", *_TURNED_DOWN}
    )
