"""The readers, the cache and the encodings, for an Estimator that the user builds."""

import dataclasses
import logging
import os
from typing import Literal, get_args

from input_fns import batches, format1, prepare, serving
from input_fns.encoding import Encoding
from input_fns.errors import DataError
from input_fns.schema import Schema
from input_fns.sources import open_labelled
from input_fns.sources.source import ReaderOptions
from input_fns.store.shards import Tensors

Kind = Literal["image", "table", "text", "sequence", "wordpiece", "masked_text", "stream", "tokens"]

_log = logging.getLogger(__name__)


class Data:
    """Reads labelled training data, holds a part out, and fits `schema` on the rest.

    `source` is what `--data` takes. Vocabularies are written to `directory`.
    """

    def __init__(
        self,
        source: str | os.PathLike[str],
        kind: Kind,
        directory: str | os.PathLike[str],
        *,
        options: ReaderOptions | None = None,
        encoding: Encoding | None = None,
        eval_fraction: float = 0.1,
        seed: int = 0,
    ) -> None:
        if kind not in get_args(Kind):
            raise DataError(f"kind must be one of {', '.join(get_args(Kind))}, not {kind!r}")
        if not 0 <= eval_fraction <= 0.5:
            raise DataError(f"eval_fraction must be from 0 to 0.5, not {eval_fraction}")
        spec, options = format1.spec_of(kind), options or ReaderOptions()
        self._wanted = dataclasses.replace(spec.columns(options), infers_task=False)
        self._seed = seed
        opened = open_labelled(os.fspath(source), options, self._wanted, "train")
        layout = opened.survey(self._wanted)
        for warning in layout.warnings:
            _log.warning("%s", warning)
        draft = spec.draft(layout, vars(encoding or Encoding()), options)
        self._training, self._held_out = prepare.cache_training(
            opened, draft, seed=seed, shuffle=True, eval_fraction=eval_fraction
        )
        self.schema = format1.flatten(
            prepare.fit_schema(draft, self._training, os.fspath(directory))
        )

    @property
    def _schema(self) -> Schema:
        """A program may change `schema`, or put a stored one in its place."""
        return Schema.from_json(format1.upgrade(self.schema), self.schema["directory"])

    def training_input_fn(self, batch_size: int, *, start: int = 0) -> batches.InputFn:
        """Endless shuffled batches. To resume, `start` is the number of examples already seen."""
        return batches.training_input_fn(
            self._training, self._schema, batch_size=batch_size, seed=self._seed, start=start
        )

    def evaluation_input_fn(
        self,
        batch_size: int,
        source: str | os.PathLike[str] | None = None,
        *,
        options: ReaderOptions | None = None,
    ) -> batches.InputFn:
        """One pass over `source`, or else over the held-out part."""
        data = self._held_out
        if source is not None:
            later = open_labelled(
                os.fspath(source), options or ReaderOptions(), self._wanted, "test"
            )
            data = prepare.cache_evaluation(later, self._schema)
        if data is None:
            raise DataError("nothing was held out: name a source, or raise eval_fraction")
        return batches.evaluation_input_fn(data.shards, self._schema, batch_size=batch_size)

    def serving_inputs(self) -> tuple[Tensors, Tensors]:
        """The two arguments of a `ServingInputReceiver`; call it in a serving_input_receiver_fn."""
        return serving.serving_inputs(self._schema)
