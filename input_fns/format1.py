"""The flat form of a schema, in which a modality stands for its features and its target.

Run folders and exports of format 1 store it. It is also the public form: `Data.schema` has it,
and so has `params["schema"]` in a model of the user's own.
"""

from collections.abc import Mapping
from typing import Any

from input_fns.features.feature import Feature
from input_fns.schema import DataSpec, Schema
from input_fns.targets.target import Target

# Each one's features, its target, and the most columns that it takes.
MODALITIES = {
    "image": (("image",), "classes", 1),
    "table": (("number", "category"), "classes", None),
    "text": (("text",), "classes", 2),
    "sequence": (("sequence",), "classes", 1),
    "wordpiece": (("wordpiece",), "classes", 2),
    "masked_text": (("masked_text",), "masked_pieces", None),
    "stream": (("stream",), "next_token", None),
    "tokens": (("tokens", "token_pieces"), "tags", None),
    "tensor": (("tensor",), "tensors", None),
}


def spec_of(modality: str) -> DataSpec:
    features, target, at_most = MODALITIES[modality]
    return DataSpec(tuple(map(Feature.named, features)), Target.named(target), at_most)


def flatten(schema: Schema) -> dict[str, Any]:
    stored, first = schema.to_json(), schema.features[0].name
    features = stored.pop("features").values()
    fitted = [item for feature in features for item in (feature["fitted"] or {}).items()]
    target, _ = stored.pop("target"), stored.pop("checksums")
    return {
        "modality": next(name for name, (has, _, _) in MODALITIES.items() if first in has),
        "encoding": next(iter(features))["settings"],
        "fitted": {name: value for name, value in fitted if value is not None},
        **({"target": target} if schema.layout.targets else target["fitted"] or {}),
        **stored,
        "directory": schema.directory,
    }


def upgrade(flat: Mapping[str, Any], spec: DataSpec | None = None) -> dict[str, Any]:
    """As `Schema.to_json` would give it.

    With a model's `spec` it may be a dict that a user wrote, which has only what that model reads.
    """
    layout, settings = _upgrade_layout(flat.get("layout", {})), flat.get("encoding", {})
    if spec is None:
        names, target, _ = MODALITIES[flat["modality"]]
        if flat["modality"] == "table":
            names = tuple(n for n in names if any(c["kind"] == n for c in layout["inputs"]))
    else:
        names = tuple(one.name for one in spec.features if "name" in vars(one))
        target = spec.target.name
    if target == "tags":
        names = ("token_pieces" if settings.get("encoder") == "bert" else "tokens",)
    if target == "next_token":
        names = ("stream",)
    fitted = flat.get("fitted", {} if spec else None)  # an export has none
    counts = {"label_counts": flat.get("label_counts", ())}
    return {
        "layout": layout,
        "features": {name: {"settings": settings, "fitted": fitted} for name in names},
        "target": flat.get("target") or {"name": target, "fitted": counts},
        "labels": [] if target == "tensors" else flat.get("labels", []),
        "examples": flat.get("examples", 0),
        "mean_weight": flat.get("mean_weight", 1.0),
    }


def _upgrade_layout(layout: Mapping[str, Any]) -> Mapping[str, Any]:
    """Format 1 kept in one `memo` whatever a reader wanted to know again."""
    if "memo" not in layout:
        return layout
    memo = layout["memo"]
    tensors = {
        name: {"name": name, "kind": "tensor", "dtype": dtype, "shape": shape}
        for name, (dtype, shape) in memo.get("specs", {}).items()
    }
    inputs = [
        {
            **column,
            **tensors.pop(column["name"], {}),
            "has_words": column["name"] in memo.get("has_words", ()),
            "is_verbatim": memo.get("as_written", False),
            "usual_values": memo.get("usual_values", {}).get(column["name"]),
        }
        for column in layout["inputs"]
    ]
    return {
        **{name: value for name, value in layout.items() if name != "memo"},
        "inputs": inputs,
        "label_counts": {} if "specs" in memo else layout["label_counts"],
        "label_tensors": list(tensors.values()),
        "style": {**memo, "header": memo.get("header") or memo.get("columns") or ()},
        "split_columns": memo.get("sources", {}),
        "missing_labels": memo.get("no_labels", ()),
        "tagging": memo if "scheme" in memo else None,
    }
