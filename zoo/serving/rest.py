"""The JSON of TF Serving's REST API, to arrays and back.

It is as strict as TF Serving, except that it takes `null` for a missing value and any JSON for a
raw cell. Every fault in a request is a `ZooError`.
"""

import base64
import gc
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import message

from input_fns.features.feature import Arrays
from input_fns.sources.tables.records import leaves
from zoo.base.errors import ZooError
from zoo.display.json_values import by_row, to_json
from zoo.heads.head import DEFAULT_SIGNATURE

Specs = Mapping[str, tf.TensorSpec]
Described = Mapping[str, Mapping[str, Any]]  # what zoo.json says of each input

_MOST_DIMENSIONS = 32  # NumPy's
# By NumPy's kind of dtype: the JSON values that fit, and how to ask for them.
_FITTING: dict[str, tuple[tuple[type, ...], str]] = {
    "f": ((float, int), "a number (NaN, without quotes, where one is missing)"),
    "i": ((int,), "a whole number"),
    "u": ((int,), "a whole number"),
    "b": ((bool,), "true or false"),
    "O": ((str, dict), 'a string, or {"b64": "..."} for binary data'),
}


def parse(body: bytes | bytearray) -> dict[str, Any]:
    gc.disable()  # its passes over millions of new lists would keep every other thread waiting
    try:
        request = json.loads(body.decode())
    except RecursionError:
        raise ZooError("the body is nested too deeply") from None
    except ValueError as error:
        raise ZooError(f"the body is not valid JSON in UTF-8: {error}") from None
    finally:
        gc.enable()
    if not isinstance(request, dict):
        raise ZooError('the body must be a JSON object, such as {"instances": [...]}')
    return request


def signature_name(request: Mapping[str, Any]) -> str:
    name = request.get("signature_name", "")
    if not isinstance(name, str):
        raise ZooError(f"signature_name must be a string, not {_shown(name)}")
    return name or DEFAULT_SIGNATURE


def as_cells(request: Mapping[str, Any], inputs: Described) -> dict[str, Any]:
    """For the signature `raw`: a row as the user's file has it, with any further columns."""
    names = {one["column"]: name for name, one in inputs.items()} | {name: name for name in inputs}

    def cell(value: Any, name: str) -> Any:
        if isinstance(value, list) and all(isinstance(one, str) for one in value):
            return " ".join(value)
        if isinstance(value, float) and inputs[name].get("kind") == "number":
            return f"{value:.16e}"  # where training had decimal commas, 1.234 would be 1234
        return json.dumps(value) if isinstance(value, int | float | list) else value

    def named(row: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        for key, value in row.items():
            found = [(key, value)] if key in names else leaves({key: value})
            yield from ((names[path], one) for path, one in found if path in names)

    def column(values: Any, name: str) -> Any:
        return [cell(one, name) for one in values] if isinstance(values, list) else values

    def converted(given: Any, convert: Callable[[Any, str], Any]) -> Any:
        if not _has_names(given):
            return convert(given, next(iter(inputs)))
        return {name: convert(value, name) for name, value in named(given)}

    found = dict(request)
    try:
        if isinstance(found.get("instances"), list):
            found["instances"] = [converted(row, cell) for row in found["instances"]]
        if "inputs" in found:
            found["inputs"] = converted(found["inputs"], column)
    except RecursionError:
        raise ZooError("the body is nested too deeply") from None
    return found


def predict_inputs(request: Mapping[str, Any], specs: Specs, described: Described) -> Arrays:
    if ("instances" in request) == ("inputs" in request):
        raise ZooError("the body must have either 'instances' (by row) or 'inputs' (by column)")
    if "inputs" in request:
        columns = _named(request["inputs"], specs, "'inputs'")
    else:
        instances = _filled_list(request, "instances")
        rows = [_named(one, specs, f"instance {index}") for index, one in enumerate(instances)]
        for index, (instance, row) in enumerate(zip(instances, rows, strict=True)):
            if _has_names(instance) != _has_names(instances[0]):
                raise ZooError(f"instance {index}: either every instance names its inputs, or none")
            if extra := row.keys() - specs.keys():
                raise ZooError(
                    f"instance {index}: {_shown(min(extra))} is no input; {_inputs_are(specs)}"
                )
        columns = {name: [row[name] for row in rows] for name in specs}
    return {
        name: _to_array(name, columns[name], spec, described.get(name, {}).get("missing"))
        for name, spec in specs.items()
    }


def predict_response(is_by_column: bool, outputs: Arrays) -> dict[str, Any]:
    columns = {name: to_json(name, values) for name, values in outputs.items()}
    alone = next(iter(columns.values())) if len(columns) == 1 else None
    if is_by_column:
        return {"outputs": columns if alone is None else alone}
    batches = {values.shape[:1] for values in outputs.values()}
    if len(batches) != 1 or () in batches:
        raise ZooError("these outputs have no batch size in common; send 'inputs', not 'instances'")
    return {"predictions": by_row(columns) if alone is None else alone}


def examples(request: Mapping[str, Any]) -> tuple[tf.train.Example, list[tf.train.Example]]:
    """The context and the examples of a `:classify` or `:regress` request."""
    given = enumerate(_filled_list(request, "examples"))
    context = as_example(request.get("context", {}), "'context'")
    return context, [as_example(features, f"example {index}") for index, features in given]


def serialized(context: tf.train.Example, examples: Sequence[tf.train.Example]) -> np.ndarray:
    """When two messages are joined, the later one's features replace the earlier one's."""
    shared = context.SerializeToString()
    return np.array([shared + example.SerializeToString() for example in examples], object)


def unserialized(examples: np.ndarray) -> list[tf.train.Example]:
    try:
        return [tf.train.Example.FromString(one) for one in examples.flat]
    except message.DecodeError:
        raise ZooError("this signature takes serialized tf.Examples, and got other bytes") from None


def _classified(count: int, outputs: Arrays) -> dict[str, Any]:
    shape = next(iter(outputs.values())).shape
    classes = to_json("classes", outputs.get("classes", np.full(shape, b"", object)))
    scores = to_json("scores", outputs.get("scores", np.zeros(shape)))
    if len(shape) != 2 or shape[0] != count or np.shape(classes) != np.shape(scores):
        raise ZooError("to :classify, classes and scores must have the shape [batch, classes]")
    pairs = zip(classes, scores, strict=True)
    return {"results": [list(zip(*pair, strict=True)) for pair in pairs]}


def _regressed(count: int, outputs: Arrays) -> dict[str, Any]:
    if outputs["outputs"].size != count:
        raise ZooError("to :regress, the output must have one number for each example")
    return {"results": to_json("outputs", outputs["outputs"].ravel())}


RESULTS = {"classify": _classified, "regress": _regressed}


def as_example(features: Any, where: str = "the example") -> tf.train.Example:
    if not isinstance(features, dict):
        raise ZooError(f"{where} must be an object of features, not {_shown(features)}")
    example = tf.train.Example()
    for name, content in features.items():
        place = f"{where}, feature {_shown(name)}"
        feature = example.features.feature[_to_bytes(name, place).decode()]
        values = content if isinstance(content, list) else [content]
        types = set(map(type, values))
        if types == {float}:
            feature.float_list.value.extend(values)
        elif values and types <= {int, bool}:
            if not all(-(2**63) <= value < 2**63 for value in values):
                raise ZooError(f"{place}: a number does not fit int64")
            feature.int64_list.value.extend(map(int, values))
        elif values and types <= {str, dict}:
            feature.bytes_list.value.extend(_to_bytes(value, place) for value in values)
        elif values:
            raise ZooError(
                f"{place}: {_shown(content)} must be a value or a flat list of values of one type; "
                "write a float as 1.0, and leave a missing feature out"
            )
    return example


def _filled_list(request: Mapping[str, Any], key: str) -> list[Any]:
    if not isinstance(request.get(key), list) or not request[key]:
        raise ZooError(f"the body must have {key!r}, a list of at least one")
    return list(request[key])


def _is_b64(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() == {"b64"} and isinstance(value["b64"], str)


def _has_names(value: Any) -> bool:
    return isinstance(value, dict) and not _is_b64(value)


def _named(value: Any, specs: Specs, where: str) -> Mapping[str, Any]:
    if not _has_names(value):
        if len(specs) != 1:
            raise ZooError(f"{where} must be an object with every input; {_inputs_are(specs)}")
        return dict.fromkeys(specs, value)
    if absent := specs.keys() - value.keys():
        raise ZooError(f"{where} lacks the input {_shown(min(absent))}; {_inputs_are(specs)}")
    return dict(value)


def _inputs_are(specs: Specs) -> str:
    more = f" and {len(specs) - 50:,} more" if len(specs) > 50 else ""
    return f"the inputs are {', '.join(sorted(specs)[:50])}{more}"


def _to_array(name: str, nested: Any, spec: tf.TensorSpec, missing: Any) -> np.ndarray:
    where = f'input "{name}"'
    dtype = np.dtype(spec.dtype.as_numpy_dtype)
    if dtype.kind not in _FITTING:
        raise ZooError(f"{where} is {spec.dtype.name}, which JSON cannot carry")
    shape: list[int] = []
    values = [nested]
    while values and isinstance(values[0], list) and len(shape) < _MOST_DIMENSIONS:
        shape.append(len(values[0]))
        if not all(isinstance(one, list) and len(one) == shape[-1] for one in values):
            raise ZooError(f"{where} has lists of unequal length; pad them to one length")
        values = [value for one in values for value in one]
    if not spec.shape.is_compatible_with(shape):
        wanted = ", ".join("any" if size is None else str(size) for size in spec.shape)
        raise ZooError(f"{where} has the shape {shape}, batch first, and must have [{wanted}]")
    types, advice = _FITTING[dtype.kind]
    if missing is not None and None in values:
        blank = float(missing) if dtype.kind == "f" else missing
        values = [blank if value is None else value for value in values]
    for index, value in enumerate(values):
        if type(value) not in types:
            place = "".join(f"[{i}]" for i in np.unravel_index(index, shape))
            raise ZooError(f"{where}{place} is {_shown(value)}, and must be {advice}")
    if dtype.kind == "O":
        values = [_to_bytes(value, where) for value in values]
    elif dtype.kind in "iu" and not all(spec.dtype.min <= v <= spec.dtype.max for v in values):
        raise ZooError(f"{where} has a number that does not fit {spec.dtype.name}")
    try:
        with np.errstate(over="ignore"):
            return np.array(values, dtype).reshape(shape)
    except OverflowError:
        raise ZooError(f"{where} has a number that does not fit {spec.dtype.name}") from None


def _to_bytes(value: Any, where: str) -> bytes:
    try:
        if isinstance(value, str):
            return value.encode()
        if _is_b64(value):
            # TF Serving allows white space, and needs no padding.
            letters = "".join(value["b64"].split()).rstrip("=")
            return base64.b64decode(letters + "=" * (-len(letters) % 4), validate=True)
    except UnicodeEncodeError:
        raise ZooError(f"{where}: {_shown(value)} has half of a surrogate pair") from None
    except ValueError:
        raise ZooError(f"{where}: {_shown(value)} is not standard base64") from None
    raise ZooError(f'{where}: {_shown(value)} must be a string or {{"b64": "..."}}')


def _shown(value: Any) -> str:
    try:
        text = json.dumps(value)
    except RecursionError:
        return "a deeply nested value"
    return text if len(text) <= 60 else text[:57] + "..."
