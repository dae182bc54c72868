"""Matching column names, and writing them into messages."""

import re
import shlex
import unicodedata
from collections.abc import Collection, Iterable

from input_fns.errors import DataError, closest

LABEL_NAMES = ("label", "target", "class", "labels")
_SEPARATORS = re.compile(r"[\s_-]+")


def normalise(name: str) -> str:
    """The same for `Bill Length`, `bill_length` and ` BILL-LENGTH `."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return _SEPARATORS.sub("_", folded.strip(" \t\ufeff"))


class NameIndex:
    """Looks columns up by their exact name, or else by their normalised one."""

    def __init__(self, names: Iterable[str]) -> None:
        self.all = list(names)
        self._exact = set(self.all)
        self._loose = {normalise(name): name for name in reversed(self.all)}

    def find(self, *wanted: str) -> str | None:
        for name in wanted:
            found = name if name in self._exact else self._loose.get(normalise(name))
            if found is not None:
                return found
        return None

    def advice(self, wanted: str) -> str:
        close = closest(normalise(wanted), self._loose, 0.7)
        guess = f"did you mean {shown(self._loose[close])}? " if close else ""
        return f"{guess}the columns are {listed(self.all)}"

    def error(self, file: str, wanted: str, option: str) -> DataError:
        """For a flag that names none of these columns."""
        cause = f"has no column {shown(wanted)} for --{option}"
        return DataError(f"{file}: {cause}; {self.advice(wanted)}")


def shown(value: object) -> str:
    """A user's value, short and on one line."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(values: Collection[str], most: int = 20) -> str:
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(shown(value) for value in list(values)[:most]) + more


def flag(name: str, value: str) -> str:
    """A flag that can be pasted into a shell."""
    printable = "".join(letter if letter.isprintable() else " " for letter in value)
    return f"--{name}={shlex.quote(printable)}"


def type_flag(column: str, kind: str) -> str:
    return flag("column_types", f"{column}={kind}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
