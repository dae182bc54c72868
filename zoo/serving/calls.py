"""A request's body as a call of a model, if it is within the limits."""

import collections
import dataclasses
import functools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from input_fns.errors import DataError
from input_fns.features.feature import Arrays
from input_fns.sources.images.picture import Picture
from zoo.base.errors import ZooError
from zoo.heads.head import DEFAULT_SIGNATURE, RAW
from zoo.heads.sampling import GENERATE
from zoo.serving import rest
from zoo.serving.limits import Limits
from zoo.serving.servable import Servable

_PIXELS_FOR_A_VALUE = 256  # they take about as much memory to decode as a byte of text to read


@dataclasses.dataclass(frozen=True, eq=False)
class Call:
    servable: Servable
    signature: str
    inputs: Arrays
    rows: int
    longest: int  # of its texts in bytes, or of its lists in values
    respond: Callable[[Arrays], dict[str, Any]]  # from the outputs to the answer's JSON

    @functools.cached_property
    def is_divisible(self) -> bool:
        """Whether its rows give the same answers when they run apart."""
        sizes = {values.shape[:1] for values in self.inputs.values()}
        return self.servable.has_independent_rows and sizes == {(self.rows,)} and self.rows > 0

    @functools.cached_property
    def kind(self) -> Hashable:
        """Calls of one kind can run as one. The shapes of their answers then stay as they are."""
        shapes = tuple(values.shape[1:] for values in self.inputs.values())
        is_fixed = self.servable.output_size(self.signature) is not None or any(shapes)
        can_join = self.is_divisible and is_fixed and self.signature != GENERATE
        return (self.servable, self.signature, shapes) if can_join else object()


def prepare(servable: Servable, verb: str, body: bytearray, limits: Limits) -> Call:
    request = rest.parse(body)
    signature = rest.signature_name(request)
    specs = servable.inputs(signature)
    for key in ("instances", "examples"):
        if isinstance(request.get(key), list):
            limits.check("max_rows", len(request[key]), "rows")
    if verb == "predict":
        described = servable.described_inputs(signature)
        given = rest.as_cells(request, described) if signature == RAW and described else request
        inputs = rest.predict_inputs(given, specs, described)
        rows = max((len(one) for one in inputs.values() if one.ndim), default=1)
        limits.check("max_rows", rows, "rows")
        values = inputs
        if servable.is_ours and not servable.signatures[signature].method_name.endswith(verb):
            values = _values_in(tf.train.Example(), rest.unserialized(inputs["inputs"]))
        longest = _checked(servable, signature, rows, values, limits)
        respond = functools.partial(rest.predict_response, "inputs" in request)
        return Call(servable, signature, inputs, rows, longest, respond)

    _require_method(servable, signature, verb)
    context, examples = rest.examples(request)
    copies = math.ceil(len(examples) * context.ByteSize() / 2**20)
    limits.check("max_body_mib", copies, "MiB once each example has the context")
    longest = _checked(servable, signature, len(examples), _values_in(context, examples), limits)
    inputs = {"inputs": rest.serialized(context, examples)}
    respond = functools.partial(rest.RESULTS[verb], len(examples))
    return Call(servable, signature, inputs, len(examples), longest, respond)


def _require_method(servable: Servable, signature: str, verb: str) -> None:
    method = f"tensorflow/serving/{verb}"
    fitting = sorted(name for name, one in servable.signatures.items() if one.method_name == method)
    if signature not in fitting:
        advice = f'add "signature_name": "{fitting[0]}"' if fitting else "use :predict"
        raise ZooError(f"the signature {signature!r} does not {verb}; {advice}")


def _values_in(context: Any, examples: Sequence[Any]) -> Arrays:
    """For each feature, strings that are as long as its values."""
    found: dict[str, list[bytes]] = collections.defaultdict(list)
    for example in (context, *examples):
        for name, one in example.features.feature.items():
            numbers = len(one.float_list.value) + len(one.int64_list.value)
            value = b"".join(one.bytes_list.value) or bytes(numbers)
            is_copied = example is context and name.endswith("_bytes")
            found[name] += [value] * (len(examples) if is_copied else 1)
    return {name: np.array(values, object) for name, values in found.items()}


def _checked(servable: Servable, signature: str, rows: int, inputs: Arrays, limits: Limits) -> int:
    """Returns the size of the longest row."""
    described = servable.described_inputs(DEFAULT_SIGNATURE)
    files = {k for k in inputs if k.endswith("_bytes") and not described.get(k, {}).get("column")}
    longest = _longest({name: values for name, values in inputs.items() if name not in files})
    for name in (name for name, length in longest.items() if length > limits.max_length):
        limits.check("max_length", longest[name], f"bytes or values in one {name[:60]!r}")
    padded = rows * (sum(longest.values()) + (servable.output_size(signature) or 0))
    limits.check("max_padded_size", padded, "values once its rows are padded, with their answers")
    pixels = 0
    for name in files & described.keys() if servable.is_ours else ():
        sizes = list(map(_pixels, enumerate(inputs[name])))
        limits.check("max_megapixels", math.ceil(sum(sizes) / 1e6), "megapixels")
        pixels = max(sizes, default=0)
    if servable.is_ours and signature == GENERATE:
        limits.check("max_generated", inputs["length"].clip(0).sum(), "tokens to write")
    return max(1, pixels // _PIXELS_FOR_A_VALUE, *longest.values())


def _longest(inputs: Mapping[str, np.ndarray]) -> dict[str, int]:
    def of_strings(rows: Iterable[Any]) -> int:
        return max((sum(map(len, row)) for row in rows), default=0)

    found = {name: math.prod(values.shape[1:]) for name, values in inputs.items()}
    for name, values in inputs.items():
        if values.dtype == object and values.size:
            found[name] = max(found[name], of_strings(values.reshape(-1, found[name]).tolist()))
    return found


def _pixels(numbered: tuple[int, bytes]) -> int:
    try:
        return Picture(f"image {numbered[0]}", numbered[1]).area()
    except DataError as error:
        raise ZooError(str(error)) from error
