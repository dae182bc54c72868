"""One pass over tagged training data, which finds its tags and their scheme."""

import collections
import shlex
from collections.abc import Sequence

from input_fns.errors import DataError
from input_fns.sources import label_map
from input_fns.sources.names import counted, listed, shown, type_flag
from input_fns.sources.source import Column, FileStyle, Layout, ReaderOptions, Tagging
from input_fns.sources.tagged import schemes
from input_fns.sources.tagged.roles import Roles
from input_fns.sources.tagged.sentence import Sentence

MOST_STATES = 2_000
_MOST_COUNTED = 200_000  # different values of a column
_FEW_VALUES = 200  # a column of these is told from words by them


class TagSurvey:
    def __init__(self, where: str, first: Sentence, roles: Roles, options: ReaderOptions) -> None:
        self._where, self._first, self._roles, self._options = where, first, roles, options
        self._rows = 0
        self._tags: collections.Counter[str] = collections.Counter()
        self._first_with: dict[str, Sentence] = {}
        # By input: the tag that goes with each value, or None if several do.
        self._values: list[dict[str, str | None]] = [{} for _ in roles.inputs]
        self._openings: collections.Counter[str] = collections.Counter()
        self._long_types: set[str] = set()

    def add(self, sentence: Sentence, inputs: Sequence[list[str]], tags: list[str]) -> None:
        self._rows += 1
        self._tags.update(tags)
        for tag in tags if len(self._tags) > len(self._first_with) else ():
            self._first_with.setdefault(tag, sentence)
        self._require_few(len(self._tags))
        for seen, values in zip(self._values, inputs, strict=True):
            for value, tag in zip(values, tags, strict=True) if len(seen) < _MOST_COUNTED else ():
                if seen.setdefault(value, tag) != tag:
                    seen[value] = None
        before = None
        for span in schemes.spans(tags):
            if before is None or (before.type, before.end) != (span.type, span.start):
                self._openings[tags[span.start][0]] += 1
            if span.end - span.start > 1:
                self._long_types.add(span.type)
            before = span

    def layout(self, warnings: list[str]) -> Layout:
        tags, label = self._tags, str(self._roles.tags)
        if len(tags) < 2:
            raise DataError(
                f"{self._where}: every token has the tag {listed(tags)} in {shown(label)}, so "
                "there is nothing to learn; check --label_column"
            )
        scheme = schemes.detect(tags, self._openings["B"], self._openings["I"])
        parts = [] if scheme == schemes.PLAIN else [p for tag in tags if (p := schemes.parts(tag))]
        types = sorted({part[2] for part in parts} or tags)
        self._require_few(4 * len(types) if parts else len(types))
        inputs = self._inputs()
        values = dict(zip(self._roles.inputs, self._values, strict=True))
        few = [one.name for one in inputs if one.usual_values is not None]
        leaks = [
            f"{self._where}: {shown(name)} alone tells the tag; if it is no input, name it in "
            "--ignore_columns"
            for name in few
            if None not in values[name].values() and tags.total() > 20 * len(values[name])
        ]
        tagging = Tagging(
            scheme=scheme,
            separator=max((part[1] for part in parts), default=""),
            types=tuple(types),
            types_of_long_spans=tuple(sorted(self._long_types)) if parts else (),
        )
        header = tuple(self._first.columns) if self._first.format == "conll" else ()
        return Layout(
            inputs=inputs,
            label_column=label,
            label_counts=dict(tags),
            rows=self._rows,
            id_column=self._options.id_column,
            warnings=(*warnings, *self._doubts(scheme), *leaks, *self._left_out()),
            style=FileStyle(header=header, encoding=self._options.encoding),
            tagging=tagging,
        )

    def _require_few(self, states: int) -> None:
        if states > MOST_STATES:
            raise DataError(
                f"{self._where}: {shown(self._roles.tags)} has more than the limit of "
                f"{MOST_STATES:,} different tags, or {MOST_STATES // 4} types of span; check "
                "--label_column"
            )

    def _inputs(self) -> tuple[Column, ...]:
        """A column that says nothing is none: one that is all `_`, or that numbers the tokens."""
        return tuple(
            Column(
                str(name),
                "tokens",
                distinct=len(values) if len(values) < _MOST_COUNTED else None,
                usual_values=tuple(sorted(values)) if at and len(values) <= _FEW_VALUES else None,
            )
            for at, (name, values) in enumerate(zip(self._roles.inputs, self._values, strict=True))
            if at == 0 or (len(values) > 1 and name != "position")
        )

    def _doubts(self, scheme: str) -> list[str]:
        if scheme == "IOB2" and self._openings["I"]:
            return [
                f"{self._where}: {counted(self._openings['I'], 'span')} opening with I- and not B- "
                "will be read as conlleval does, as if with B-"
            ]
        if scheme != schemes.PLAIN:
            return []
        strays = [tag for tag in self._tags if not schemes.fits(tag)]
        typed = [tag for tag in self._tags if (schemes.parts(tag) or "  ")[1] == "-"]
        if len(typed) >= max(2, len(strays)) and strays:
            renaming = shlex.quote(label_map.to_text({strays[0]: schemes.OUTSIDE}))
            raise self._first_with[strays[0]].error(
                f"the sentence has the tag {shown(strays[0])}, but others mark spans, as "
                f"{shown(typed[0])} does; correct it, or rename it as in --label_map={renaming}"
            )
        example = "0=O,1=B-PER" if all(tag.isdecimal() for tag in strays) else "PER=I-PER"
        is_mostly_outside = 2 * max(self._tags["O"], self._tags["0"]) > self._tags.total()
        advice = (
            f"{self._where}: its tags mark no spans, so they are scored one by one; for spans, "
            f"rename them as in --label_map={example}"
        )
        return [advice] if is_mostly_outside else []

    def _left_out(self) -> list[str]:
        used = (*self._roles.inputs, self._roles.tags, *self._options.ignore_columns)
        names = [name for name in self._first.columns if name not in used]
        if self._first.format != "lists" or not names:
            return []
        return [
            f"{self._where}: learning {shown(self._roles.tags)} without {listed(names, 8)}; to use "
            f"one as an input, pass {type_flag(names[0], 'category')}"
        ]
