"""The core of the client that an export carries. It follows the recipe in model.json."""

import csv
import functools
import io
import itertools
import json
import pathlib
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from input_fns.sources.names import normalise
from input_fns.sources.tables.records import leaves


class Model:
    """Loads once, and answers many times. Give each thread its own."""

    def __init__(self, folder: str | pathlib.Path = pathlib.Path(__file__).parent) -> None:
        self._folder = pathlib.Path(folder)
        text = (self._folder / "model.json").read_text("utf-8")
        self.recipe = json.loads(text, object_hook=self._built)
        self._run = self.recipe["load"](str(self._folder / self.recipe["file"]))
        self._names = set(self.recipe["names"])
        self._readers = {c: one["read"] for one in self.recipe["readers"] for c in one["columns"]}

    def predict(self, rows: Iterable[Any]) -> list[dict[str, Any]]:
        """What `zoo predict` prints. A row is a dict by column, or just its one value or a list."""
        predictions = []
        for named, columns, outputs in self._answers(rows):
            outputs.pop("embedding", None)
            for row, said in zip(named, self.recipe["format"](outputs, columns), strict=True):
                name = row.get(self.recipe["id_column"])
                predictions.append(said if name is None else {"id": str(name).strip(), **said})
        return predictions

    def embed(self, rows: Iterable[Any]) -> np.ndarray:
        """[rows, size], of a model that has the output `embedding`."""
        return np.concatenate([outputs["embedding"] for *_, outputs in self._answers(rows)])

    def _built(self, value: dict[str, Any]) -> Any:
        if "$call" in value:
            return functools.partial(globals()[value["$call"]], **value["with"])
        if "$file" in value:
            return vocabulary_in(self._folder / value["$file"], value["as"])
        return value

    def _answers(self, rows: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
        if isinstance(rows, str | bytes | Mapping):
            raise ValueError("give a list of rows, even of a single one")
        numbered = enumerate(rows.to_dict("records") if hasattr(rows, "to_dict") else rows)
        while batch := list(itertools.islice(numbered, self.recipe["batch_size"])):
            named, read = zip(*itertools.starmap(self._read, batch), strict=True)
            columns = {name: [row[name] for row in read] for name in read[0]}
            inputs = {}
            for encoder in self.recipe["encoders"]:
                found = encoder["encode"](columns)
                for own, name in encoder["inputs"].items():
                    dtype = self.recipe["inputs"][name]["dtype"].replace("string", "object")
                    inputs[name] = np.array(found[own], dtype)
            yield named, columns, self._run(inputs)

    def _meaning(self, key: str) -> str:
        aliases = self.recipe["aliases"]
        return str(key if key in self._names else aliases.get(normalise(key), key))

    def _read(self, number: int, row: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """The row by its columns' names, and its values as the encoders take them."""
        names = self.recipe["columns"]
        read: dict[str, Any] = {}
        if not isinstance(row, Mapping):
            if names[1:] and (isinstance(row, str) or len(row) != len(names)):
                raise ValueError(f"row {number}: must be a dict with {list(names)}")
            row = dict(zip(names, row if names[1:] else [row], strict=True))
        row = {self._meaning(key): value for key, value in leaves(row)}
        if row and not row.keys() & self._readers.keys():
            raise ValueError(f"row {number}: has none of the columns {names[:5]}")
        try:
            for name in names:
                parts = self.recipe["parts"].get(name, [name])
                if name not in row and parts[0] not in row:
                    warnings.warn(f"a row has no {name!r}, which is read as missing", stacklevel=1)
                if name in row or name in parts:
                    value = self._readers[name](row.get(name))
                    read |= zip(parts, [value] if name in parts else value, strict=False)
                else:
                    read |= {part: self._readers[part](row.get(part)) for part in parts}
        except (TypeError, ValueError) as error:
            raise ValueError(f"row {number}, column {name!r}: {error}") from None
        return row, read


def vocabulary_in(path: pathlib.Path, form: str) -> Any:
    lines = path.read_bytes().decode().split("\n")[:-1]
    if form == "pairs":
        return dict(line.split("\t", 1) for line in lines)
    return {line: number for number, line in enumerate(lines)} if form == "numbers" else lines


def rows_in(path: str, recipe: Mapping[str, Any]) -> Iterable[Any]:
    """Of JSON, a table or lines of text, in UTF-8. An image is a row."""
    suffix = pathlib.Path(path).suffix.lower()
    if recipe["takes_images"] and suffix not in (".jsonl", ".ndjson"):
        return [path]
    text = pathlib.Path(path).read_bytes().decode("utf-8-sig")
    lines = text.removesuffix("\n").split("\n") if text else []
    if suffix in (".json", ".jsonl", ".ndjson"):
        if suffix == ".json" and text.lstrip().startswith("["):
            return list(json.loads(text))
        return [json_row(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    if suffix in (".csv", ".tsv") or recipe["columns"][1:]:
        return table_rows(text, **recipe["table"])
    return [line.removesuffix("\r") for line in lines]


def json_row(number: int, line: str) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {number} is not JSON: {error.msg}") from None


def table_rows(text: str, delimiters: list[str], names: list[str]) -> list[dict[str, str]]:
    """`names` are for a file without a header."""
    delimiter = max(delimiters, key=text.partition("\n")[0].count)
    try:
        rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True))
    except csv.Error as error:
        if delimiter != "\t":
            raise ValueError(f"has a stray quote ({error}); mend it") from None
        rows = [line.split("\t") for line in text.removesuffix("\n").split("\n")]
    header = names or [name.strip() for name in (rows or [[]])[0]]
    has_header = not names or rows[:1] == [names]
    rows = [row or [""] for row in rows[has_header:]]
    rows = [row for row in rows if row[1:] or row[0].strip() or not header[1:]]
    blank = len(list(itertools.takewhile(lambda row: not "".join(row).strip(), reversed(rows))))
    rows = rows[:-blank] if blank > 1 else rows  # a spreadsheet's unused rows
    for number, row in enumerate(rows):
        if "".join(row[len(header) :]).strip():
            raise ValueError(
                f"row {number} has more cells than the header; put quotes round a text"
            )
    return [dict(zip(header, row, strict=False)) for row in rows]


def main() -> None:
    if not sys.argv[1:]:
        sys.exit("usage: python client.py FILE...  It prints a JSON line for each row or image.")
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    csv.field_size_limit(2**31 - 1)
    model = Model()
    for path in sys.argv[1:]:
        try:
            rows = rows_in(path, model.recipe)
            for prediction in model.predict(rows):
                print(json.dumps({"id": path, **prediction} if rows == [path] else prediction))
        except UnicodeDecodeError:
            sys.exit(f"error: {path}: is not plain text in UTF-8; unpack it, or save it as UTF-8")
        except (OSError, ValueError) as error:
            sys.exit(f"error: {path}: {error}")
