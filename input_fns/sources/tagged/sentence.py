"""What the reader of every format yields."""

import dataclasses
from collections.abc import Mapping

from input_fns.errors import DataError

MOST_TOKENS = 10_000
TOO_LONG = f"has more than the limit of {MOST_TOKENS:,} tokens in one sentence"


@dataclasses.dataclass(frozen=True)
class Sentence:
    file: str
    place: str  # such as "line 7"
    format: str
    columns: Mapping[str, list[str]]  # in the file's order, with a value for each token
    facts: Mapping[str, str] = dataclasses.field(default_factory=dict)  # such as its id

    def error(self, cause: str) -> DataError:
        return DataError(f"{self.file}, {self.place}: {cause}")
