"""Writes what goes beside a converted network: model.json, vocabularies, a client and a README."""

import collections
import functools
import inspect
import json
import os
import pathlib
from collections.abc import Callable, Mapping
from typing import Any

import jinja2
import tensorflow as tf

from input_fns.clients import reading
from input_fns.clients.settings import Step, Vocabulary, step
from input_fns.schema import Schema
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
    functions: dict[Callable[..., Any], None] = {}

    def plain(value: Step | Vocabulary) -> dict[str, Any]:
        if isinstance(value, functools.partial):
            functions[value.func] = None
            return {"$call": value.func.__name__, "with": value.keywords}
        name = os.path.basename(value.path)
        tf.io.gfile.copy(value.path, os.path.join(folder, name), overwrite=True)
        return {"$file": name, "as": value.form}

    recipe = {**origin, **_recipe(network, schema, format)}
    json.dumps(recipe["encoders"], default=plain)
    steps = [one.__doc__ and inspect.cleandoc(one.__doc__) for one in functions]
    texts = {versions.RECIPE: json.dumps(recipe, default=plain, indent=1) + "\n"}
    source = bundling.bundle([client.main, *functions])
    texts[versions.CLIENT] = _CLIENT.format(file=format.file, runtime=format.runtime, source=source)
    template = jinja2.Template(pathlib.Path(__file__).with_name("readme.jinja").read_text("utf-8"))
    texts["README.md"] = template.render(recipe, format=format, steps=filter(None, steps)) + "\n"
    for name, text in texts.items():
        pathlib.Path(folder, name).write_text(text, "utf-8")


def _recipe(network: Network, schema: Schema, format: Format) -> dict[str, Any]:
    layout, signature = schema.layout, network.signature
    columns = list(dict.fromkeys(layout.origins().values()))
    alike = collections.defaultdict(list)
    for column, read in (readers := reading.readers(layout)).items():
        alike[repr(read)].append(column)
    inputs = [*schema.inputs(), *schema.raw_inputs()]
    return {
        "file": format.file,
        "inputs": _tensors(signature.inputs),
        "outputs": _tensors(signature.outputs),
        "columns": columns,
        "parts": {name: split.inputs for name, split in layout.split_columns.items()},
        "aliases": {i.name: i.column for i in inputs if i.column and i.name not in readers},
        "id_column": layout.id_column,
        "takes_images": layout.inputs[0].kind == "image",
        "table": {
            "delimiters": [layout.style.delimiter or ",", *",;\t"],
            "names": layout.style.column_names or None,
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
