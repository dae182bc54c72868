"""One pass over tagged training data, which finds its tags and their scheme."""

import collections
import itertools
from collections.abc import Iterator, Sequence

from input_fns.errors import DataError
from input_fns.sources import label_map
from input_fns.sources.names import counted, flag, listed, normalise, shown, type_flag
from input_fns.sources.source import Column, FileStyle, Layout, ReaderOptions, Tagging
from input_fns.sources.tagged import roles, schemes
from input_fns.sources.tagged.roles import Roles
from input_fns.sources.tagged.sentence import Sentence

MOST_STATES = 2_000
_MOST_COUNTED = 200_000  # different values of a column
_FEW_VALUES = 200  # a column of these is told from words by them


class TagSurvey:
    def __init__(self, where: str, first: Sentence, found: Roles, options: ReaderOptions) -> None:
        self._where, self._first, self._roles, self._options = where, first, found, options
        self._rows = 0
        self._tags: collections.Counter[str] = collections.Counter()
        self._first_with: dict[str, Sentence] = {}
        # By input: the tag that goes with each value, or None if several do.
        self._values: list[dict[str, str | None]] = [{} for _ in found.inputs]
        self._pairs: collections.Counter[tuple[str, str]] = collections.Counter()  # of neighbours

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
        self._pairs.update(itertools.pairwise([schemes.OUTSIDE, *tags]))

    def layout(self, warnings: list[str]) -> Layout:
        tags, label, first = self._tags, str(self._roles.tags), self._first
        if len(tags) < 2:
            raise DataError(
                f"{self._where}: every token has the tag {listed(tags)} in {shown(label)}, so "
                "there is nothing to learn; check --label_column"
            )
        notation = schemes.notation_of(tags)
        openings, long_types = schemes.span_statistics(self._pairs, notation)
        standard = list(map(notation.standard, tags))
        scheme = schemes.detect(standard, openings["B"], openings["I"])
        parts = [] if scheme == schemes.PLAIN else list(filter(None, map(schemes.parts, standard)))
        types = sorted({part[2] for part in parts} or tags)
        self._require_few(4 * len(types) if parts else len(types))
        tagging = Tagging(
            scheme=scheme,
            types=tuple(types),
            types_of_long_spans=tuple(sorted(long_types)) if parts else (),
            has_offsets=first.format == "offsets",
            **notation._asdict(),
        )
        inputs = self._inputs()
        doubts = self._of_spans(tagging, openings["I"]) if parts else self._of_plain_tags(notation)
        return Layout(
            inputs=inputs,
            label_column=label,
            label_counts=dict(tags),
            rows=self._rows,
            id_column=self._options.id_column,
            warnings=(*warnings, *doubts, *self._of_sentences(), *self._of_others(inputs, tagging)),
            style=FileStyle(
                header=first.numbered if first.format == "conll" else (),
                encoding=self._options.encoding,
            ),
            tagging=tagging,
            task_notes=(self._note(inputs),),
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

    def _note(self, inputs: Sequence[Column]) -> str:
        tokens, *others = (self._described(one.name) for one in inputs)
        common = listed([tag for tag, _ in self._tags.most_common(3)])
        given = "spans" if self._first.format == "offsets" else f"tags, such as {common},"
        beside = f"; {', '.join(others)} will be read beside the tokens" if others else ""
        return (
            f"tagging the tokens in {tokens}, with the {given} in "
            f"{self._described(str(self._roles.tags))}{beside}"
        )

    def _described(self, name: str) -> str:
        if self._first.format != "conll":
            return shown(name)
        number = self._first.numbered.index(name) + 1
        return f"column {number}" + (
            "" if roles.position(name) is not None else f" ({shown(name)})"
        )

    def _of_spans(self, tagging: Tagging, opened_with_i: int) -> Iterator[str]:
        if tagging.scheme == "IOB2" and opened_with_i:
            yield (
                f"{self._where}: {counted(opened_with_i, 'span')} opening with I- and not B- "
                "will be read as conlleval does, as if with B-"
            )
        plain = {kind: normalise(kind).rstrip(".") for kind in tagging.types}
        for kind, other in itertools.permutations(tagging.types, 2):
            is_respelt = kind > other and plain[kind] == plain[other]
            is_stray = kind.startswith(f"{other} ") and self._count(kind) == 1
            if is_respelt or is_stray:
                renaming = flag("label_map", label_map.to_text({kind: other}))
                yield (
                    f"{self._where}: {shown(kind)} and {shown(other)} are learnt as two types; "
                    f"if they are one, pass {renaming}"
                )

    def _count(self, kind: str) -> int:
        return sum(count for tag, count in self._tags.items() if kind in tag)

    def _of_plain_tags(self, notation: schemes.Notation) -> Iterator[str]:
        tags = self._tags
        strays = [tag for tag in tags if not notation.fits(tag)]
        typed = [tag for tag in tags if (schemes.parts(notation.standard(tag)) or " ")[-1].strip()]
        advice = f"{self._where}: its tags mark no spans, so they are scored one by one; for spans,"
        if len(typed) >= max(2, len(strays)) and strays:
            renaming = flag("label_map", label_map.to_text({strays[0]: notation.outside}))
            cause = (
                f"has the tag {shown(strays[0])}, but others mark spans, as {shown(typed[0])} does"
            )
            if notation == schemes.STANDARD:
                raise self._first_with[strays[0]].error(
                    f"the sentence {cause}; correct it, or rename it as in {renaming}"
                )
            yield f"{advice} correct {shown(strays[0])}, or rename it as in {renaming}"
        elif all(tag.removeprefix("-").isdecimal() for tag in tags):
            yield f"{advice} say what each number means, as in --label_map=0=O,1=B-PER,2=I-PER"
        elif 2 * tags[notation.outside] > tags.total():
            yield f"{advice} rename them as in --label_map=PER=I-PER"

    def _of_sentences(self) -> Iterator[str]:
        tokens = self._tags.total()
        if self._first.format != "conll" or tokens < 50:
            return
        if self._rows == 1:
            yield f"{self._where}: is read as one sentence of {tokens:,} tokens; {roles.HOW_TO_END}"
        elif tokens < 1.2 * self._rows:
            yield (
                f"{self._where}: nearly every sentence has only one token; put the tokens of a "
                "sentence in consecutive rows, with no blank lines between them"
            )

    def _of_others(self, inputs: Sequence[Column], tagging: Tagging) -> Iterator[str]:
        """Of the columns beside the tokens and the tags."""
        label, is_chosen = str(self._roles.tags), bool(self._options.label_column)
        values = dict(zip(self._roles.inputs, self._values, strict=True))
        for name in (one.name for one in inputs if one.usual_values is not None):
            its = values[name]
            if None not in its.values() and self._tags.total() > 20 * len(its):
                yield (
                    f"{self._where}: {shown(name)} alone tells the tag; if it is no input, name it "
                    "in --ignore_columns"
                )
            elif not is_chosen and self._could_be_tags(name, list(its), tagging):
                number = self._first.numbered.index(name) + 1
                yield (
                    f"{self._where}: learning {self._described(label)}, but "
                    f"{self._described(name)}, which has {listed(its, 3)}, could be the tags too; "
                    f"if so, pass --label_column={number}, and name any column that new text will "
                    "lack in --ignore_columns"
                )
        used = (*self._roles.inputs, label, *self._options.ignore_columns)
        unused = [name for name in self._first.columns if name not in used]
        if self._first.format == "lists" and unused:
            instead = "" if is_chosen else f", or to learn it, {flag('label_column', unused[0])}"
            yield (
                f"{self._where}: learning {shown(label)} without {listed(unused, 8)}; to use one "
                f"as an input, pass {type_flag(unused[0], 'category')}{instead}"
            )

    def _could_be_tags(self, name: str, values: Sequence[str], tagging: Tagging) -> bool:
        """Parts of speech beside tags that mark spans are the usual input, and raise no doubt."""
        asked = [roles.find(self._first.numbered, one) for one in self._options.column_types]
        if name in asked:
            return False
        is_named = normalise(str(self._roles.tags)) in roles.SURE_TAG_NAMES
        is_alike = not is_named or roles.position(name) is not None
        is_alike = is_alike or normalise(name) in roles.TAG_NAMES
        return schemes.marks_spans(values) or (tagging.scheme == schemes.PLAIN and is_alike)
