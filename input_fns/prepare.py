"""From a source to a schema and cached shards."""

import collections
import dataclasses
import json
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns import modalities
from input_fns.errors import DataError
from input_fns.modalities.base import HASH, LABEL, SIZE, inputs_among
from input_fns.schema import Encoding, Schema
from input_fns.sources import unseen_labels
from input_fns.sources.source import Layout, ReaderOptions, Source
from input_fns.store import cache, overlap, shuffling
from input_fns.store.holdout import Holdout, content_hashes
from input_fns.store.shards import Shards, ShardWriter, Tensors, take

_MOST_HELD_OUT_TOKENS = 500_000

_Choice = Callable[[Tensors], np.ndarray]  # which examples of a shard


@dataclasses.dataclass(frozen=True)
class Opened:
    """A source, with what decides how it is read."""

    spec: str
    source: Source
    options: ReaderOptions
    fingerprint: str


@dataclasses.dataclass(frozen=True)
class Evaluation:
    shards: Shards
    unseen: dict[str, int]  # labels that training did not have, and their counts


def draft_schema(layout: Layout, encoding: Encoding, modality: str | None = None) -> Schema:
    """The part of a schema that is needed to cache the data; `fit_schema` completes it."""
    schema = {
        "modality": modality or modalities.name_for(layout),
        "layout": layout.to_json(),
        "encoding": dataclasses.asdict(encoding),
        "labels": sorted(layout.label_counts, key=_natural_order),
    }
    return json.loads(json.dumps(schema))


def _natural_order(label: str) -> tuple[list[Any], str]:
    """Puts 2 before 10."""
    parts = re.split(r"([0-9]{1,18})", label)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], label


def fit_schema(draft: Schema, training: Shards, directory: str) -> Schema:
    """Fits statistics and vocabularies, unless the draft brings its own from another run."""
    tf.io.gfile.makedirs(directory)
    schema: Schema = {**draft, "directory": directory, "examples": training.examples}
    modality = modalities.modality_of(schema)
    if modality.has_classes:
        counts = np.zeros(len(schema["labels"]), np.int64)
        for batch in training.batches([LABEL]):
            counts += np.bincount(batch[LABEL], minlength=len(counts))
        schema["label_counts"] = counts.tolist()
    if "fitted" not in schema:
        schema["fitted"] = modality.fit(training)
    schema["examples"] = modality.epoch_size(training)
    overlap.remember(schema, (batch[HASH] for batch in training.batches([HASH])))
    return schema


def cache_training(
    data: Opened, schema: Schema, *, seed: int, shuffle: bool, eval_fraction: float
) -> tuple[Shards, Evaluation | None]:
    """The training part, and the held-out part unless `eval_fraction` is 0."""

    modality = modalities.modality_of(schema)
    if modality.is_ordered:
        seed, shuffle = 0, False

    def build(directory: str) -> None:
        piles = shuffling.Piles(directory, seed if shuffle else None)
        piles.fill(_stored(data, schema, collections.Counter()))
        if modality.is_ordered:
            sizes = (batch[SIZE].numpy() for batch in piles.peek([SIZE]))
            is_held = _the_end(sum(int(batch.sum()) for batch in sizes), eval_fraction)
            _split(piles.shards(), is_held, directory)
            return

        def labels_and_hashes() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for batch in piles.peek([LABEL, HASH]) if eval_fraction else ():
                yield batch[LABEL].numpy(), batch[HASH].numpy()

        if modality.has_classes:
            counts = [modality.layout.label_counts[label] for label in schema["labels"]]
        else:  # a modality may store more or fewer examples than the source has rows
            counts = [max(1, sum(len(batch[LABEL]) for batch in piles.peek([LABEL])))]
        holdout = Holdout(counts, eval_fraction, seed)
        holdout.nominate(labels_and_hashes())
        held_hashes = holdout.choose(labels_and_hashes())
        _split(piles.shards(), lambda shard: np.isin(shard[HASH], held_hashes), directory)

    key = [_key(data, schema), seed, shuffle, eval_fraction]
    directory, _ = cache.entry(key, build)
    training = Shards.open(os.path.join(directory, "training"))
    held_out = Shards.open(os.path.join(directory, "held_out"))
    if eval_fraction and modality.is_ordered and not (training.examples and held_out.examples):
        raise DataError(
            f"{data.spec}: has too few lines to hold out its end; break the text into lines, or "
            "name validation data with --eval_data"
        )
    if eval_fraction and not held_out.examples:
        raise DataError(
            f"{data.spec}: has too few different inputs to hold any out, since copies of one stay "
            "on one side; name validation data with --eval_data (this same data will do, but its "
            "score then flatters)"
        )
    return training, Evaluation(held_out, {}) if eval_fraction else None


def _the_end(tokens: int, fraction: float) -> _Choice:
    """Of shards that come in order, the texts whose middle lies in the last part of the tokens."""
    cut, before = tokens - min(fraction * tokens, _MOST_HELD_OUT_TOKENS), 0

    def is_held(shard: Tensors) -> np.ndarray:
        nonlocal before
        sizes = shard[SIZE].numpy()
        ends = before + np.cumsum(sizes)
        before = ends[-1]
        return (ends - sizes / 2 >= cut) | ((ends == tokens) & (fraction > 0))

    return is_held


def _split(shards: Iterator[Tensors], is_held: _Choice, directory: str) -> None:
    training = ShardWriter(os.path.join(directory, "training"))

    def held_out_parts() -> Iterator[Tensors]:
        for shard in shards:
            held = is_held(shard)
            training.add(take(shard, np.flatnonzero(~held)))
            yield take(shard, np.flatnonzero(held))

    _write(held_out_parts(), os.path.join(directory, "held_out"))
    training.close()


def cache_evaluation(data: Opened, schema: Schema) -> Evaluation:
    """Labelled data read to match a schema. Warns of unseen labels and of training examples."""

    def build(directory: str) -> dict[str, int]:
        unseen: collections.Counter[str] = collections.Counter()
        _write(_stored(data, schema, unseen), directory)
        return unseen

    directory, unseen = cache.entry([data.spec, _key(data, schema)], build)  # warnings name it
    shards = Shards.open(directory)
    if not shards.examples:
        raise DataError(f"{data.spec}: has no examples; check that it is the right file")
    unseen_labels.check(data.spec, unseen, shards.examples, schema["labels"], data.options)
    overlap.warn(
        data.spec, schema, shards.batches([n for n in (HASH, SIZE) if n in shards.columns])
    )
    return Evaluation(shards, unseen)


def _write(batches: Iterator[Tensors], directory: str) -> None:
    writer = ShardWriter(directory)
    for shard in shuffling.in_order(batches):
        writer.add(shard)
    writer.close()


def _key(data: Opened, schema: Schema) -> list[Any]:
    return [
        data.fingerprint,
        dataclasses.asdict(data.options),
        schema["layout"],
        modalities.modality_of(schema).storage_key(),
    ]


def _stored(data: Opened, schema: Schema, unseen: collections.Counter[str]) -> Iterator[Tensors]:
    modality = modalities.modality_of(schema)
    ids = {label: index for index, label in enumerate(schema["labels"])}
    for rows in data.source.read(modality.layout, labelled=True):
        if not len(rows):
            continue
        columns = modality.store(rows)
        labels = np.zeros(len(next(iter(columns.values()))), np.int64)
        if modality.has_classes and rows.labels:
            labels = np.array([ids.get(label, -1) for label in rows.labels], np.int64)
            unseen.update(rows.labels[index] for index in np.flatnonzero(labels < 0))
        yield {**columns, LABEL: tf.constant(labels), HASH: content_hashes(inputs_among(columns))}
