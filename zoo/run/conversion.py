"""A run's export for ONNX or LiteRT. It appears only once it answers as the SavedModel does."""

import contextlib
import logging
import math
import os
import pathlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from input_fns import scratch
from input_fns.errors import DataError, cause_of
from input_fns.sources.source import Rows, Source
from zoo.base import runtime
from zoo.base.errors import ZooError
from zoo.exports import publishing
from zoo.exports.portable import agreement, made_up, network, recipe
from zoo.exports.portable.format import Format
from zoo.heads.head import Json, main_metrics
from zoo.run.run import Run
from zoo.serving.predictor import Predictor
from zoo.storage import versions
from zoo.storage.checkpoints import Checkpoint, Weights

_TOLERANCE = 1e-4

_log = logging.getLogger(__name__)


def export(
    run: Run,
    checkpoint: Checkpoint,
    weights: Weights,
    base: str,
    format: Format,
    *,
    quantize: bool,
    data: Source | None,
) -> str:
    """Adds a version to `base`, and returns its folder. Labelled `data` shows what is lost."""
    schema, model = run.schema, run.config["model"]
    if cause := run.model.not_portable:
        raise ZooError(
            f"{model} has no export to {format.title}, since {cause}; leave out --format"
        )
    origin = {"model": model, "step": checkpoint.step, "weights": weights, "is_quantized": quantize}
    blocks = list(data.read(schema.layout, labelled=True)) if data else []
    with publishing.workplace(base, versions.RECIPE) as private, scratch.folder() as temporary:
        found = run.find_export(checkpoint.step, weights)
        original = Predictor(found or run.export(checkpoint, weights, f"{temporary}/original"))
        calibration = run.calibration(checkpoint.step, weights)
        estimator = run.estimator(temporary, weights, calibration=calibration)
        os.mkdir(folder := os.path.join(private, "version"))
        path, rows = os.path.join(folder, format.file), made_up.rows(schema)
        expected = original.answers_to(rows)

        _log.info("Converting step %s to %s.", f"{checkpoint.step:,}", format.title)
        with _explaining(model, format):
            lowered = network.write(estimator, checkpoint.prefix, schema, format)
            format.convert(lowered.folder, path)
            recipe.write(folder, lowered, schema, format, origin)
            if not (gap := agreement.gap(expected, _client(folder).predict(rows))) <= _TOLERANCE:
                raise ValueError(f"its answers differ from the SavedModel's by {gap:.2g}")
            size = os.path.getsize(path)
            if quantize:
                format.quantize(lowered.folder, path)
                numbers = agreement.numbers_in(_client(folder).predict(rows))
                if any(math.isnan(value) for _, value in numbers):
                    raise ValueError("with weights of 8 bits, its answers are not numbers")
        _log.info("On %d made-up rows it is within %.1e of the SavedModel.", len(rows), gap)
        if quantize:
            sizes = (f"{one / 1e6:,.2f} MB" for one in (size, os.path.getsize(path)))
            _log.info("Quantizing took %s from %s to %s.", format.file, *sizes)
        if blocks:
            _compare(original, _client(folder), blocks, "Quantizing" if quantize else "Converting")
        return publishing.publish(folder, base)


@contextlib.contextmanager
def _explaining(model: str, format: Format) -> Iterator[None]:
    """The converters print much, and raise errors of any kind."""
    try:
        with runtime.silenced():
            yield
    except (ZooError, DataError, OSError, MemoryError):
        raise
    except Exception as error:
        raise ZooError(
            f"this {model} cannot be exported to {format.title}: {cause_of(error)}; try another "
            "--format (--verbose shows more)"
        ) from error


def _client(folder: str) -> Any:
    """The one that the user gets. An import would leave a __pycache__ beside it."""
    path = pathlib.Path(folder, versions.CLIENT)
    names: dict[str, Any] = {"__name__": path.stem, "__file__": str(path)}
    exec(compile(path.read_bytes(), path, "exec"), names)
    return names["Model"]()


def _compare(original: Predictor, client: Any, blocks: Sequence[Rows], change: str) -> None:
    labels = [label for rows in blocks for label in rows.labels or ()]
    cells = (zip(*rows.inputs.values(), strict=True) for rows in blocks)
    names = list(blocks[0].inputs)
    after: list[Json] = client.predict(
        dict(zip(names, row, strict=True)) for block in cells for row in block
    )
    before = [one for _, answers in original.answered(blocks, None) for one in answers]
    scores = [original.head.metrics_of(predictions, labels) for predictions in (before, after)]
    for name in main_metrics(scores[0]):
        figures = (f"{one[name](np.ones(len(after))):.5g}" for one in scores)
        _log.info(
            "%s took %s from %s to %s, on %s examples.", change, name, *figures, f"{len(after):,}"
        )
    if not scores[0]:
        _log.warning("this model's predictions have no score to compare")
