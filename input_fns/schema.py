"""What a model asks of its data, and all that is learnt about that data before training."""

import base64
import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from input_fns import typed_json
from input_fns.features.feature import Feature, Input
from input_fns.features.graph import Graph
from input_fns.features.unknown_values import Lookup
from input_fns.fitted_files import Expected
from input_fns.sources.source import ColumnSpec, Layout, ReaderOptions
from input_fns.store import overlap
from input_fns.store.order import Order
from input_fns.targets.classes import Classes
from input_fns.targets.target import Target

_STORED = ("settings", "fitted")  # of a feature
_F = TypeVar("_F", bound=Feature)


@dataclasses.dataclass(frozen=True)
class DataSpec:
    """The features that a model takes, and what it predicts unless the label columns say else."""

    features: tuple[type[Feature], ...]  # one with no name stands for all that extend it
    target: type[Target] = Classes
    at_most: int | None = None  # columns
    input_fn: Callable[[str], Any] | None = None  # of a user's own model
    text_roles: tuple[tuple[str, str], ...] = ()  # as `ColumnSpec` has them

    def feature_types(self, options: ReaderOptions) -> list[type[Feature]]:
        bases = tuple(one for one in self.features if "name" not in vars(one))
        declared = map(Feature.find, sorted(options.column_types.values()) if bases else ())
        added = [one for one in declared if one and issubclass(one, bases)]
        return list(dict.fromkeys(one for one in (*self.features, *added) if one not in bases))

    def target_type(self, options: ReaderOptions) -> type[Target]:
        """What can classify has one vector for each example, which suits other targets too."""
        declared = options.column_types.values() if self.target is Classes else ()
        others = (one for one in map(Target.find, declared) if one and one.is_per_example)
        return next(others, self.target)

    def columns(self, options: ReaderOptions) -> ColumnSpec:
        kinds = tuple(dict.fromkeys(feature.kind for feature in self.feature_types(options)))
        label_kind = self.target_type(options).kind
        return ColumnSpec(
            kinds, self.at_most, label_kind, self.input_fn, text_roles=self.text_roles
        )

    def draft(self, layout: Layout, hparams: Mapping[str, Any], options: ReaderOptions) -> "Schema":
        """Enough of a schema to cache the data. `prepare.fit_schema` completes it."""
        features = [
            kind(layout, typed_json.load_field(kind, "settings", hparams))
            for kind in self.feature_types(options)
        ]
        kinds = [column.kind for column in layout.targets]
        target = Target.named("several" if kinds[1:] else kinds[0]) if kinds else self.target
        needed = [one for one in features if one.is_needed()]
        # A feature takes the place of any that it extends.
        extended = {base for one in needed for base in type(one).__mro__[1:]}
        chosen = [one for one in needed if type(one) not in extended]
        return Schema(layout, chosen, target.of(layout))


@dataclasses.dataclass(frozen=True)
class Schema:
    layout: Layout
    features: Sequence[Feature]
    target: Target
    examples: int = 0  # in one epoch of the training part; 0 if that is not known
    directory: str = ""  # holds the vocabularies
    checksums: Mapping[str, str] = dataclasses.field(default_factory=dict)  # of those files
    mean_weight: float = 1.0  # of the training part's examples

    def to_json(self) -> dict[str, Any]:
        """Without the directory, so that a run can move."""
        features = {f.name: {key: getattr(f, key) for key in _STORED} for f in self.features}
        stored = {
            "layout": self.layout,
            "features": features,
            "target": {"name": self.target.name, "fitted": self.target.fitted},
            "labels": self.target.labels,
            "examples": self.examples,
            "checksums": self.checksums,
        }
        if self.layout.weight_column:
            stored["mean_weight"] = self.mean_weight
        return dict(typed_json.dump(stored))

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], directory: str = "") -> "Schema":
        layout = typed_json.load(Layout, {"edition": 1, **stored["layout"]})
        features = []
        for name, part in stored["features"].items():
            kind = Feature.named(name)
            own = {key: typed_json.load_field(kind, key, part.get(key)) for key in _STORED}
            features.append(kind(layout, directory=directory, **own))
        kind = Target.named(stored["target"]["name"])
        fitted = typed_json.load_field(kind, "fitted", stored["target"]["fitted"])
        target = kind(layout, stored["labels"], fitted)
        checksums, weight = stored.get("checksums", {}), stored.get("mean_weight", 1.0)
        return cls(layout, features, target, stored["examples"], directory, checksums, weight)

    def files(self) -> dict[str, Expected]:
        """Those in the directory that are read after training has begun."""
        if self.checksums:
            return {name: Expected(checksum) for name, checksum in self.checksums.items()}
        sizes = self.joined(lambda feature: feature.vocabularies())
        vocabularies = {name: Expected(lines=[size]) for name, size in sizes.items()}
        return {**vocabularies, overlap.FILE: Expected(record_bytes=8)}

    def lookups(self) -> list[Lookup]:
        return [lookup for feature in self.features for lookup in feature.lookups()]

    def find(self, kind: type[_F]) -> _F | None:
        return next((feature for feature in self.features if isinstance(feature, kind)), None)

    def feature(self, kind: type[_F]) -> _F:
        if (found := self.find(kind)) is None:
            raise ValueError("this schema is of another kind of data than the model learns from")
        return found

    def pretrained_feature(self) -> Feature | None:
        return next((feature for feature in self.features if feature.pretrained), None)

    def joined(self, of: Callable[[Feature], Mapping[str, Any]]) -> dict[str, Any]:
        """What every feature gives, in one dict."""
        return {name: value for feature in self.features for name, value in of(feature).items()}

    def inputs(self) -> list[Input]:
        """The export's inputs, in the order of their columns."""
        return self._in_order([one for feature in self.features for one in feature.inputs()])

    def raw_inputs(self) -> list[Input]:
        """Those of the signature `raw`. There are none unless every column can come as text."""
        inputs = [one for feature in self.features for one in feature.raw_inputs()]
        are_cells = all(one.dtype.name == "string" and not one.shape for one in inputs)
        return self._in_order(inputs) if are_cells else []

    def _in_order(self, inputs: list[Input]) -> list[Input]:
        origins = enumerate(self.layout.origins().items())
        places = {name: at for at, names in origins for name in names}
        return sorted(inputs, key=lambda one: places.get(str(one.column), 0))

    def order(self) -> Order:
        return next(filter(None, (feature.order() for feature in self.features)), Order())

    def evaluation_batch_size(self, batch_size: int) -> int:
        if self.find(Graph):  # each batch costs a pass over the whole graph
            return max(batch_size, 1 << 16)
        return min(feature.evaluation_batch_size(batch_size) for feature in self.features)

    def show(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """One stored example for a person."""
        shown = self.joined(lambda feature: feature.show(stored))
        cells = {one.name: shown[one.name] for one in self.layout.inputs if one.name in shown}
        pictures = [cells.pop(name) for name in list(cells) if isinstance(cells[name], bytes)]
        png = base64.b64encode(pictures[0]).decode() if pictures else None
        return {"inputs": cells, "image_png": png}
