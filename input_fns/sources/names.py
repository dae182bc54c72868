"""Matching column names, and writing them into messages."""

import collections
import re
import shlex
import unicodedata
from collections.abc import Collection, Iterable, Mapping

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

    def resolve(self, by_name: Mapping[str, str]) -> dict[str, str]:
        """The entries that name one of these columns, under that column's own name."""
        return {found: value for name, value in by_name.items() if (found := self.find(name))}

    def advice(self, wanted: str) -> str:
        # A name that differs only in case was passed over because it means another column.
        others = [name for name in self._loose if name != normalise(wanted)]
        close = closest(normalise(wanted), others, 0.7)
        guess = f"did you mean {shown(self._loose[close])}? " if close else ""
        return f"{guess}the columns are {listed(self.all)}"

    def error(self, file: str, wanted: str, option: str) -> DataError:
        """For a flag that names none of these columns."""
        cause = f"has no column {shown(wanted)} for --{option}"
        return DataError(f"{file}: {cause}; {self.advice(wanted)}")


def match_names(known: Collection[str], given: Collection[str]) -> dict[str, str]:
    """For each known name, the given name that means it. No given name means two."""
    matched = {name: name for name in known if name in given}
    others = NameIndex(name for name in given if name not in matched)
    absent = [name for name in known if name not in matched] if others.all else []
    rivals = collections.Counter(map(normalise, absent))
    for name in absent:
        if rivals[normalise(name)] == 1 and (found := others.find(name)) is not None:
            matched[name] = found
    return matched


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
