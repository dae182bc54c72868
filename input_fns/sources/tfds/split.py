"""One split of a prepared data set: its features under flat names, and its examples."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

from input_fns import files
from input_fns.errors import DataError, cause_of, closest
from input_fns.sources.source import Part
from input_fns.sources.stream import digest_of

_TEST_SPLITS = ("test", "validation", "valid", "val", "dev")
_PROBED_EXAMPLES = 64
_USUAL_LABELS = {"trec": "label-coarse"}  # of sets that have several and declare none


class Split:
    def __init__(self, builder: Any, name: str, split: str | None, part: Part) -> None:
        self._builder = builder
        self.name = re.sub(r"[^\w.]+", "-", name.split(":")[0])
        self.where = f"tfds:{name}"
        if not isinstance(builder.info.features, tfds.features.FeaturesDict):
            raise DataError(f"{self.where}: has no named features, so none can be the label")
        self.features = _flatten(builder.info.features)
        self.split = split or self._default_split(part)
        self._require_examples()
        self.where += f":{self.split}"

    def supervised(self, side: int) -> list[str]:
        """The features that the data set itself calls its inputs (0) or its label (1)."""
        keys = tf.nest.flatten((self._builder.info.supervised_keys or ([], []))[side])
        return [name for name in self.features if name in keys or name.split("/")[0] in keys]

    def label(self, asked: str | None) -> str:
        if asked:
            return self.feature_named(asked)
        usual = ("label", "target", "class", _USUAL_LABELS.get(self._builder.name))
        named = [name for name in self.features if name.lower() in usual]
        for candidates in (self.supervised(1), named, self.class_labels()):
            if len(candidates) == 1:
                return candidates[0]
        scalars = [name for name, feature in self.features.items() if feature.shape == ()]
        raise DataError(
            f"{self.where}: does not say which feature is its label; set --label_column to one of "
            f"{', '.join(self.class_labels() or scalars or self.features)}"
        )

    def feature_named(self, asked: str) -> str:
        for name in self.features:
            if name.lower() == asked.lower():
                return name
        raise DataError(f"{self.where}: has no feature {asked}; {nearest(asked, self.features)}")

    def fingerprint(self) -> str:
        pieces = self._builder.info.splits[self.split].file_instructions
        meaning = [
            files.digest(piece.filename for piece in pieces),
            [(piece.skip, piece.take) for piece in pieces],
            {name: self.features[name].names for name in self.class_labels()},
            [self.supervised(0), self.supervised(1)],
        ]
        return digest_of(json.dumps(meaning, sort_keys=True))

    def batches(
        self, names: Sequence[str], size: int, undecoded: str | None = None
    ) -> Iterator[dict[str, Any]]:
        """Arrays of these features, in `tfds.load`'s order. A ragged one is a list of lists."""
        skipped = _nest({undecoded: tfds.decode.SkipDecoding()}) if undecoded else None
        decoders = tfds.decode.PartialDecoding(_nest(dict.fromkeys(names, True)), skipped)
        config = tfds.ReadConfig(options=_one_thread(), try_autocache=False, skip_prefetch=True)
        try:
            dataset = self._builder.as_dataset(self.split, decoders=decoders, read_config=config)
            for batch in dataset.ragged_batch(size):
                flat = _flatten(batch)
                yield {name: _as_python(flat[name]) for name in names}
        except NotImplementedError as error:
            raise DataError(
                f"{self.where}: is stored as {self._builder.info.file_format.value}; "
                "prepare it with file_format='tfrecord'"
            ) from error
        except tf.errors.OpError as error:
            raise DataError(
                f"{self.where}: its files cannot be read ({cause_of(error)}); "
                f"delete {self._builder.data_dir} to have them prepared again"
            ) from error

    def strings(self, name: str, values: np.ndarray) -> list[str | None]:
        """A class's name (None for TFDS's -1), a decoded text, or a number written out."""
        if isinstance(self.features[name], tfds.features.ClassLabel):
            names = self.features[name].names
            return [None if v < 0 else names[v] if names else str(v) for v in values.tolist()]
        return [v.decode(errors="replace") if type(v) is bytes else str(v) for v in values.tolist()]

    def class_labels(self) -> list[str]:
        return [n for n, f in self.features.items() if isinstance(f, tfds.features.ClassLabel)]

    def _default_split(self, part: Part) -> str:
        splits = list(self._builder.info.splits)
        usual = [s for s in (("train",) if part == "train" else _TEST_SPLITS) if s in splits]
        if not usual:
            example = splits[0] + ("[:80%]" if part == "train" else "[80%:]")
            raise DataError(
                f"{self.where}: has no {part} split, only {', '.join(splits)}; "
                f"name a split or a slice, such as '{self.where}:{example}'"
            )
        if len(usual) > 1 and not self._has_labels(usual[0]):
            logging.getLogger(__name__).warning(
                "%s: its %s split has no labels, so %s is read", self.where, *usual[:2]
            )
            return usual[1]
        return usual[0]

    def _has_labels(self, split: str) -> bool:
        labels = self.class_labels()
        labels = [name for name in labels if name in self.supervised(1)] or labels
        if not labels:
            return True
        self.split = split
        first = next(self.batches(labels, _PROBED_EXAMPLES))
        return all(values.max() >= 0 for values in first.values())

    def _require_examples(self) -> None:
        splits = list(self._builder.info.splits)
        for piece in self.split.split("+"):
            if (base := piece.split("[")[0].strip()) not in (*splits, "all"):
                raise DataError(f"{self.where}: has no split {base}; {nearest(base, splits)}")
        try:
            count = int(self._builder.info.splits[self.split].num_examples)
        except (ValueError, AssertionError, KeyError) as error:
            raise DataError(
                f"{self.where}: cannot take {self.split} ({cause_of(error)}); "
                "write a slice as train[:10%] or train[100:200]"
            ) from error
        if not count:
            raise DataError(f"{self.where}: {self.split} holds no examples; widen it")


def nearest(word: str, choices: Iterable[str]) -> str:
    """Advice that names the closest choice, or else lists them."""
    choices = sorted(choices)
    if close := closest(word, choices, 0.6):
        return f"did you mean {close}?"
    return f"choose from {', '.join(choices[:12])}{', ...' if len(choices) > 12 else ''}"


def is_text(feature: Any) -> bool:
    return np.dtype(feature.np_dtype).kind in "OSU"


def _one_thread() -> tf.data.Options:
    """TFDS parses one example at a time, which costs less than handing it to another thread."""
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.map_parallelization = False
    options.threading.private_threadpool_size = 1
    return options


def _flatten(tree: Any, prefix: str = "") -> dict[str, Any]:
    """Features, or their values, by names such as "answer/text"."""
    if isinstance(tree, tfds.features.Sequence) and hasattr(tree.feature, "items"):
        inner = _flatten(tree.feature, prefix)
        return {name: tfds.features.Sequence(feature) for name, feature in inner.items()}
    if not isinstance(tree, Mapping | tfds.features.FeaturesDict):
        return {prefix.removesuffix("/"): tree}
    flat = {}
    for key in sorted(tree.keys()):
        flat.update(_flatten(tree[key], f"{prefix}{key}/"))
    return flat


def _nest(flat: Mapping[str, Any]) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for name, value in flat.items():
        *parents, last = name.split("/")
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[last] = value
    return tree


def _as_python(values: Any) -> Any:
    return values.to_list() if isinstance(values, tf.RaggedTensor) else values.numpy()
