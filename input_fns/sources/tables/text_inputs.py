"""The inputs of a model that learns from texts alone, or from a sequence."""

from collections.abc import Mapping

from input_fns.errors import DataError
from input_fns.sources.names import NameIndex, flag, listed, normalise, shown, type_flag
from input_fns.sources.source import Column
from input_fns.sources.tables import kinds
from input_fns.sources.tables.table_inputs import Candidates

_MOST_SOURCES = 32


class TextInputs(Candidates):
    def choose(self, text: str | None, pair: str | None) -> list[Column]:
        """One text or sequence, or a pair of texts."""
        takes_pairs = self.wanted.at_most != 1
        if pair and not takes_pairs:
            models = self.wanted.models_for("text", columns=2)
            raise DataError(f"--pair_column is for models that take two texts, such as {models}")
        if text and text == pair:
            raise DataError(f"--text_column and --pair_column both name {shown(text)}")
        names = [text] if text else self._candidates(pair)
        if len(names) == 2 and takes_pairs and not pair and all(map(self._is_prose, names)):
            names.sort(key=lambda name: name == "text_pair")
            self.warnings.append(
                f"columns {shown(names[0])} and {shown(names[1])} are read as a pair of texts; "
                f"to use only one, pass {flag('text_column', names[0])}"
            )
        elif len(names) > 1:
            usual = NameIndex(names).find(*self.wanted.kinds)
            if usual is None:
                second = " (and a second with --pair_column)" if takes_pairs and not pair else ""
                raise DataError(
                    f"{self.source}: columns {listed(names)} could each be the input; "
                    f"name one{second}, such as {flag('text_column', names[0])}"
                )
            others = listed([name for name in names if name != usual])
            self.warnings.append(f"column {shown(usual)} is the input, and not {others}")
            names = [usual]
        elif not text and self.kind(names[0]) == "category" and self._repeats(names[0]):
            self.warnings.append(
                f"column {shown(names[0])} is the input, though it holds only a few different "
                f"texts; {self.wanted.models_for('category')} learns from all the columns of a "
                "table"
            )
        return [self._text_input(name) for name in [*names, *filter(None, [pair])]]

    def in_roles(self, named: Mapping[str, str | None]) -> list[Column]:
        """A text for each role, in their order. `named` has the columns that options name."""
        found: dict[str, str] = {}
        for option, usual in self.wanted.text_roles:
            if (name := named[option] or NameIndex(self.profiles).find(usual)) is None:
                raise DataError(
                    f"{self.source}: has no column {shown(usual)}; name it with --{option} (the "
                    f"others are {listed(self.profiles)})"
                )
            if found.setdefault(name, option) != option:
                raise DataError(f"--{found[name]} and --{option} both name {shown(name)}")
        return list(map(self._as_text, found))

    def to_write_from(self, text: str | None, pair: str | None) -> list[Column]:
        """The named columns, or else all that hold anything but an id."""
        names, is_index = list(dict.fromkeys(filter(None, [text, pair]))), False
        for place, (name, profile) in enumerate(() if text else self.profiles.items()):
            is_index = kinds.is_index(profile, place, follows_index=is_index)
            is_id = is_index or normalise(name).rpartition("_")[2] == "id"
            if is_id and name not in self.declared and len(self.profiles) > 1:
                self.warnings.append(
                    f"column {shown(name)} looks like an id, and is left out; "
                    f"{type_flag(name, 'text')} keeps it"
                )
            elif profile.filled and not profile.unreadable and name != pair:
                names.append(name)
        if not names or len(names) > _MOST_SOURCES:
            raise DataError(
                f"{self.source}: has {len(names):,} columns to write from, and needs 1 to "
                f"{_MOST_SOURCES}; name one with --text_column, or others with --ignore_columns"
            )
        return list(map(self._as_text, names))

    def _as_text(self, name: str) -> Column:
        profile = self.profiles[name]
        if profile.unreadable or not profile.filled:
            cause = "does not hold text" if profile.unreadable else "is blank in every row"
            raise DataError(f"{self.source}: column {shown(name)} {cause}")
        missing, holds_lists = self.rows - profile.filled, bool(profile.holds_tokens)
        return Column(name, "text", missing, profile.distinct, holds_lists=holds_lists)

    def _repeats(self, name: str) -> bool:
        return self.profiles[name].distinct_share <= 0.05

    def _is_prose(self, name: str) -> bool:
        profile = self.profiles[name]
        wordy = profile.mean_words >= 3 and profile.words.count > profile.numbers
        return self.declared.get(name) == "text" or (wordy and self.kind(name) != "date")

    def _candidates(self, pair: str | None) -> list[str]:
        free = [name for name in self.profiles if name != pair]
        declared = [name for name in free if self.declared.get(name) in self.wanted.kinds]
        free = [name for name in free if name not in self.declared]
        lists = [name for name in free if self.kind(name) == "sequence"]
        words = [name for name in free if self.kind(name) in ("text", "category")]
        words = [name for name in words if self.profiles[name].words.count]
        named = NameIndex(name for name in free if self.profiles[name].filled).find("text")
        prose = [name for name in free if name == named or (name in words and self._is_prose(name))]
        # Long names of a few categories are not texts, where there is a real one.
        varied = [n for n in prose if n == named or not self._repeats(n)]
        clear = (varied or prose) + (lists if "sequence" in self.wanted.kinds else [])
        written = [name for name in lists if not self.profiles[name].lists.is_typed]
        found = declared or clear or words or written
        if not found:
            kind = "sequence" if lists else "category"
            data = "sequences of numbers" if lists else "tables of numbers and categories"
            advice = f"{self.wanted.models_for(kind)} learns from {data}"
            wanted = " or ".join(self.wanted.kinds)
            raise DataError(f"{self.source}: has no {wanted} column beside the label; {advice}")
        return found

    def _text_input(self, name: str) -> Column:
        profile = self.profiles[name]
        lists, takes_lists = profile.lists, "sequence" in self.wanted.kinds
        is_sequence = self.kind(name) == "sequence" and (takes_lists or lists.is_typed)
        kind = "sequence" if is_sequence else "text"
        if profile.unreadable or kind not in self.wanted.kinds:
            raise DataError(f"{self.source}: column {shown(name)} does not hold text")
        self._note_written_lists(name, kind)
        if kind == "text":
            return self._as_text(name)
        if lists.fault:
            raise lists.fault
        if not lists.channels or not (lists.is_typed or max(lists.lengths) * lists.channels > 1):
            raise DataError(f"{self.source}: column {shown(name)} holds no lists of numbers")
        self.warn_of_large_numbers(name, lists.too_large)
        missing = self.rows - lists.count - profile.numbers * lists.is_typed
        return Column(name, kind, missing, shape=(lists.channels,))

    def _note_written_lists(self, name: str, kind: str) -> None:
        """Where lists of numbers might be meant in another way than they are read."""
        profile = self.profiles[name]
        if name in self.declared or normalise(name) in (kind, "tokens", "words"):
            return
        lists = profile.lists
        holds = f"column {shown(name)} holds lists of numbers such as {shown(profile.words.cell)}"
        if kind == "text" and kinds.may_be_series(profile):
            self.warnings.append(f"{holds}, which are read as words; {self.advice_on_lists(name)}")
        elif kind == "sequence" and lists.written and lists.are_digits and not lists.is_bracketed:
            as_words = f"{type_flag(name, 'text')} reads them as words"
            self.warnings.append(f"{holds}, which are read as quantities; {as_words}")
