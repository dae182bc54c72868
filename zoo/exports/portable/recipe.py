"""Writes what goes beside a converted network: model.json, vocabularies, a client and a README."""

import collections
import functools
import json
import os
import pathlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jinja2
import tensorflow as tf

from input_fns.clients import reading
from input_fns.clients.settings import Step, Vocabulary, step
from input_fns.schema import Schema
from input_fns.sources.names import normalise
from zoo.exports.portable import bundling, client
from zoo.exports.portable.format import Format
from zoo.exports.portable.network import Network
from zoo.heads.head import Head
from zoo.storage import versions

_MOST_ROWS = 32  # at a time, since all are padded to the longest
_CLIENT = '''"""Predicts with {file}. It needs only {runtime}, and README.md says how to use it."""

{source}

if __name__ == "__main__":
    main()
'''


def write(
    folder: str, network: Network, schema: Schema, format: Format, origin: Mapping[str, Any]
) -> None:
    recipe = {**origin, **_recipe(network, schema, format)}
    for file in {one.path for one in _parts_of(recipe) if isinstance(one, Vocabulary)}:
        tf.io.gfile.copy(file, os.path.join(folder, os.path.basename(file)))
    texts = {versions.RECIPE: json.dumps(recipe, default=_as_json, indent=1) + "\n"}
    source = bundling.bundle([client.main, *_functions_in(recipe)])
    steps = [one.__doc__ for one in _functions_in(recipe["encoders"]) if one.__doc__]
    texts[versions.CLIENT] = _CLIENT.format(file=format.file, runtime=format.runtime, source=source)
    template = jinja2.Template(pathlib.Path(__file__).with_name("readme.jinja").read_text("utf-8"))
    texts["README.md"] = template.render(recipe, format=format, steps=steps) + "\n"
    for name, text in texts.items():
        pathlib.Path(folder, name).write_text(text, "utf-8")


def _parts_of(value: Any) -> Iterator[Any]:
    """Every step and vocabulary in some settings."""
    if isinstance(value, functools.partial | Vocabulary):
        yield value
    value = getattr(value, "keywords", value)
    parts = list(value.values()) if isinstance(value, dict) else value
    for part in parts if isinstance(parts, list | tuple) else ():
        yield from _parts_of(part)


def _functions_in(value: Any) -> list[Callable[..., Any]]:
    steps = (one for one in _parts_of(value) if isinstance(one, functools.partial))
    return list(dict.fromkeys(one.func for one in steps))


def _as_json(value: Step | Vocabulary) -> dict[str, Any]:
    if isinstance(value, Vocabulary):
        return {"$file": os.path.basename(value.path), "as": value.form}
    return {"$call": value.func.__name__, "with": value.keywords}


def _aliases(schema: Schema) -> dict[str, str]:
    """The column that a name means, however it is spelt, if it can mean only one."""
    meanings: dict[str, set[str]] = collections.defaultdict(set)
    for one in (*schema.inputs(), *schema.raw_inputs()):
        meanings[normalise(one.name)] |= {one.column} if one.column else set()
    for name in schema.layout.column_names():
        meanings[normalise(name)].add(name)
    return {name: found.pop() for name, found in meanings.items() if len(found) == 1}


def _recipe(network: Network, schema: Schema, format: Format) -> dict[str, Any]:
    layout, signature = schema.layout, network.signature
    columns = list(dict.fromkeys(layout.origins().values()))
    alike = collections.defaultdict(list)
    for column, read in (readers := reading.readers(layout)).items():
        alike[repr(read)].append(column)
    return {
        "file": format.file,
        "inputs": _tensors(signature.inputs),
        "outputs": _tensors(signature.outputs),
        "columns": columns,
        "parts": {name: split.inputs for name, split in layout.split_columns.items()},
        "names": layout.column_names(),
        "aliases": _aliases(schema),
        "id_column": layout.id_column,
        "takes_images": layout.inputs[0].kind == "image",
        "table": {
            "delimiters": [layout.style.delimiter or ",", *",;\t"],
            "names": layout.style.column_names,
        },
        "batch_size": min(_MOST_ROWS, schema.evaluation_batch_size(1)),
        "load": step(format.loader()),
        "readers": [{"columns": group, "read": readers[group[0]]} for group in alike.values()],
        "encoders": [
            {"inputs": names, "encode": feature.client(names)}
            for feature, names in zip(schema.features, network.names, strict=True)
        ],
        "format": Head.of(schema).formatter(),
    }


def _tensors(infos: Mapping[str, Any]) -> dict[str, Any]:
    shapes = {name: tf.TensorShape(infos[name].tensor_shape) for name in sorted(infos)}
    return {
        name: {
            "dtype": tf.as_dtype(infos[name].dtype).name,
            "shape": shape.rank and shape.as_list(),
        }
        for name, shape in shapes.items()
    }
