"""From a source to a schema and cached shards."""

import collections
import dataclasses
import os
from collections.abc import Callable, Iterator
from operator import methodcaller
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns import typed_json
from input_fns.errors import DataError, NothingHeldOutError
from input_fns.features.graph import Graph
from input_fns.features.unknown_values import UnknownValues
from input_fns.schema import Schema
from input_fns.sources import LabelledData
from input_fns.sources.source import GROUP, SPLIT, TIME, WEIGHT, Rows
from input_fns.store import cache, overlap, separation, shuffling
from input_fns.store.holdout import Holdout, content_hashes
from input_fns.store.shards import (
    HASH,
    SIZE,
    STRATUM,
    Shards,
    ShardWriter,
    Subset,
    Tensors,
    take,
    write_all,
)

_MOST_HELD_OUT_TOKENS = 500_000

_Choice = Callable[[Tensors], np.ndarray]  # which examples of a shard


@dataclasses.dataclass(frozen=True)
class Evaluation:
    shards: Shards
    unseen: dict[str, int]  # labels that training did not have, and their counts
    with_vectors: Shards | None = None  # the same examples, with what a frozen network gave


def fit_first(draft: Schema, directory: str) -> Schema:
    """Fits the features that must know their checkpoint before they can store anything."""

    def fitted(feature: Any) -> Any:
        feature = dataclasses.replace(feature, directory=directory)
        return dataclasses.replace(feature, fitted=feature.fitted or feature.fit(None))

    tf.io.gfile.makedirs(directory)
    features = [fitted(one) if one.fits_first else one for one in draft.features]
    return dataclasses.replace(draft, features=features)


def fit_schema(draft: Schema, training: Shards, directory: str) -> Schema:
    """Fits statistics and vocabularies, unless a feature brings its own from another run."""
    tf.io.gfile.makedirs(directory)
    target = dataclasses.replace(draft.target, fitted=draft.target.fit(training))
    features = [dataclasses.replace(feature, directory=directory) for feature in draft.features]
    known = training.graph or training
    features = [dataclasses.replace(f, fitted=f.fitted or f.fit(known)) for f in features]
    overlap.remember(directory, training)
    examples = draft.order().epoch_size(training)
    weight = _total_weight(training) / training.examples
    return Schema(draft.layout, features, target, examples, directory, mean_weight=weight)


def _total_weight(shards: Shards) -> float:
    if WEIGHT not in shards.columns:
        return shards.examples
    return sum(float(np.sum(one[WEIGHT], dtype=float)) for one in shards.batches([WEIGHT]))


def cache_training(
    data: LabelledData,
    schema: Schema,
    *,
    seed: int,
    shuffle: bool,
    eval_fraction: float,
    rows: Subset | None = None,
) -> tuple[Shards, Evaluation | None]:
    """Of `rows` or of all: the training part, and a held-out part unless `eval_fraction` is 0."""
    is_sequential = schema.order().is_sequential
    if is_sequential:
        seed, shuffle = 0, False

    def build(directory: str) -> None:
        examples = shuffling.Shuffler(directory, seed if shuffle else None)
        examples.fill(rows.batches() if rows else _stored(data, schema, collections.Counter()))
        if is_sequential:
            tokens = sum(int(batch[SIZE].numpy().sum()) for batch in examples.peek([SIZE]))
            is_held = _the_end(tokens, eval_fraction)
        elif eval_fraction and data.options.split_column and _has_validation_rows(examples):
            is_held = _by_split
        elif eval_fraction and data.options.group_column:
            is_held = _by_group(examples, eval_fraction, seed)
        elif eval_fraction and data.options.time_column:
            is_held = _by_time(examples, eval_fraction)
        else:
            is_held = _by_content(examples, eval_fraction, seed)
        _split(examples.shards(), is_held, directory)

    key = [rows.key() if rows else _key(data, schema), seed, shuffle, eval_fraction]
    directory, _ = _entry(data, key, build)
    training = Shards.open(os.path.join(directory, "training"))
    held_out = Shards.open(os.path.join(directory, "held_out"))
    if eval_fraction and is_sequential and not (training.examples and held_out.examples):
        raise DataError(
            f"{data.spec}: has too few lines to hold out its end; break the text into lines, or "
            "name validation data with --eval_data"
        )
    for role, name in data.options.roles.items():
        if role != WEIGHT and eval_fraction and not held_out.examples:
            raise DataError(
                f"{data.spec}: --{role} names {name!r}, which has too few different values to "
                "hold any out; name another column, or validation data with --eval_data"
            )
    if eval_fraction and not held_out.examples:
        raise NothingHeldOutError(
            f"{data.spec}: has too few different inputs to hold any out, since copies of one stay "
            "on one side; name validation data with --eval_data (this same data will do, but its "
            "score then flatters)"
        )
    _require_weight(f"{data.spec}: every training row", training)
    _require_weight(f"{data.spec}: every held-out row", held_out)
    graph = _graph(data, schema)
    training, held_out = (dataclasses.replace(one, graph=graph) for one in (training, held_out))
    return training, Evaluation(held_out, {}) if eval_fraction else None


def cache_whole(data: LabelledData, schema: Schema) -> Shards:
    """Every example, in the source's order."""

    def build(directory: str) -> None:
        _write(_stored(data, schema, collections.Counter()), directory)

    shards = Shards.open(_entry(data, ["whole", _key(data, schema)], build)[0])
    return dataclasses.replace(shards, graph=_graph(data, schema))


def _graph(data: LabelledData, schema: Schema) -> Shards | None:
    """All the nodes, without any label."""

    def build(directory: str) -> None:
        blocks = data.source.read(schema.layout, labelled=False)
        write_all((schema.joined(methodcaller("store", rows)) for rows in blocks), directory)

    if schema.find(Graph) is None:
        return None
    return Shards.open(_entry(data, ["graph", _key(data, schema)], build)[0])


def cache_subset(data: LabelledData, rows: Subset) -> Evaluation:
    shards = Shards.open(cache.entry(rows.key(), lambda to: _write(rows.batches(), to))[0])
    _require_weight(f"{data.spec}: every row of one fold", shards)
    return Evaluation(dataclasses.replace(shards, graph=rows.shards.graph), {})


def _require_weight(rows: str, shards: Shards) -> None:
    if shards.examples and not _total_weight(shards):
        raise DataError(f"{rows} has the weight 0; give more rows a weight above 0")


def _has_validation_rows(examples: shuffling.Shuffler) -> bool:
    return any(np.any(batch[SPLIT]) for batch in examples.peek([SPLIT]))


def _by_split(shard: Tensors) -> np.ndarray:
    return np.asarray(shard[SPLIT])


def _by_group(examples: shuffling.Shuffler, fraction: float, seed: int) -> _Choice:
    batches = (
        (one[STRATUM].numpy(), one[GROUP].numpy()) for one in examples.peek([STRATUM, GROUP])
    )
    held = separation.whole_groups(batches, fraction, seed)
    return lambda shard: np.isin(shard[GROUP], held)


def _by_time(examples: shuffling.Shuffler, fraction: float) -> _Choice:
    times = (one[TIME].numpy() for one in examples.peek([TIME]))
    start = separation.start_of_the_latest(times, fraction)
    return lambda shard: shard[TIME].numpy() >= start


def _by_content(examples: shuffling.Shuffler, fraction: float, seed: int) -> _Choice:
    def strata_and_hashes() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for batch in examples.peek([STRATUM, HASH]) if fraction else ():
            yield batch[STRATUM].numpy(), batch[HASH].numpy()

    counts = np.zeros(1, np.int64)
    for strata, _ in strata_and_hashes():
        found = np.bincount(strata, minlength=len(counts))
        counts = found + np.pad(counts, (0, len(found) - len(counts)))
    holdout = Holdout(np.maximum(counts, 1).tolist(), fraction, seed)
    holdout.nominate(strata_and_hashes())
    held = holdout.choose(strata_and_hashes())
    return lambda shard: np.isin(shard[HASH], held)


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


def cache_evaluation(data: LabelledData, schema: Schema) -> Evaluation:
    """Labelled data read to match a schema. Warns of what training lacked, or had already."""

    def build(directory: str) -> dict[str, int]:
        counts: collections.Counter[str] = collections.Counter()
        _write(_stored(data, schema, counts), directory)
        return counts

    directory, counts = _entry(data, [data.spec, _key(data, schema)], build)  # warnings name it
    shards = Shards.open(directory)
    if not shards.examples:
        raise DataError(f"{data.spec}: has no examples; check that it is the right file")
    _require_weight(f"{data.spec}: every row", shards)
    unseen = schema.target.unseen(data.spec, counts, data.options)
    overlap.warn(data.spec, schema.directory, schema.files()[overlap.FILE], shards)
    UnknownValues(schema.lookups()).check_stored(data.spec, shards)
    return Evaluation(dataclasses.replace(shards, graph=_graph(data, schema)), unseen)


def _entry(data: LabelledData, key: Any, build: Callable[[str], Any]) -> tuple[str, Any]:
    def has_same_content() -> bool:
        return data.source.fingerprint() == data.fingerprint

    return cache.entry(key, data.watch.guarding(build, data.spec, has_same_content))


def _write(batches: Iterator[Tensors], directory: str) -> None:
    write_all(shuffling.in_order(batches), directory)


def _key(data: LabelledData, schema: Schema) -> Any:
    features = {feature.name: feature.storage_key() for feature in schema.features}
    target = [schema.target.name, schema.target.labels]
    return typed_json.dump([data.fingerprint, data.options, schema.layout, features, target])


def _stored(
    data: LabelledData, schema: Schema, label_counts: collections.Counter[str]
) -> Iterator[Tensors]:
    for rows in filter(len, data.source.read(schema.layout, labelled=True)):
        inputs = schema.joined(methodcaller("store", rows))
        hashes = content_hashes({name: values for name, values in inputs.items() if name != SIZE})
        strata = schema.target.strata(rows)
        if strata is None:  # a feature may store more or fewer examples than the source has rows
            strata = np.zeros(len(hashes), np.int64)
        label_counts.update(schema.target.count_labels(rows))
        stored = {**inputs, **schema.target.store(rows), STRATUM: tf.constant(strata), HASH: hashes}
        yield stored | _roles(data, rows, hashes)


def _roles(data: LabelledData, rows: Rows, hashes: tf.Tensor) -> Tensors:
    for role in sorted(data.options.roles.keys() - rows.roles.keys()):
        raise DataError(
            f"{data.spec}: --{role} is for tables that have one answer in each row, and this is "
            "none; leave it out"
        )
    roles = {role: tf.constant(values) for role, values in rows.roles.items()}
    if GROUP in roles:  # a row with no group stays only with its own copies
        groups = content_hashes({GROUP: roles[GROUP]})
        roles[GROUP] = tf.where(rows.roles[GROUP] == "", hashes, groups)
    return roles
