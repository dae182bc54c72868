"""Writes characters.json, by asking Hugging Face's tokenizer about each one.

python -m tests.input_fns.tokenizers.make_characters
"""

import itertools
import json
import pathlib
import sys

import regex
from tokenizers import Regex
from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer, Split

STEPS = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
CHARACTERS = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]


def changes(step):
    normalise = BertNormalizer(**{name: name == step for name in STEPS}).normalize_str
    return {one: result for one in CHARACTERS if (result := normalise(one)) != one}


def ranges(characters):
    """The inside of a character class, as RE2 reads it."""
    runs = itertools.groupby(enumerate(map(ord, characters)), lambda pair: pair[1] - pair[0])
    codes = ([code for _, code in run] for _, run in runs)
    return "".join("-".join(rf"\x{{{c:X}}}" for c in sorted({run[0], run[-1]})) for run in codes)


def matching(pattern):
    """The characters that the library's own regular expressions put in a class."""
    split = Split(Regex(pattern), "removed").pre_tokenize_str
    return ranges(one for one in CHARACTERS if not split(one))


def in_graphemes(*roles):
    pattern = "|".join(rf"\p{{Grapheme_Cluster_Break={role}}}" for role in roles)
    return ranges(filter(regex.compile(pattern).match, CHARACTERS))


def main():
    cleaned, chinese, stripped, lowered = map(changes, STEPS)
    split = BertPreTokenizer().pre_tokenize_str
    tables = {
        "removed": ranges(one for one, result in cleaned.items() if not result),
        "spaces": ranges(one for one, result in cleaned.items() if result),
        "chinese": ranges(chinese),
        "punctuation": ranges(one for one in CHARACTERS if len(split(f"a{one}a")) == 3),
        "unaccented": {one: bare for one, bare in stripped.items() if not "가" <= one <= "힣"},
        "lower": lowered,
        "white_space": matching(r"\s"),
        "letters": matching(r"\p{L}"),
        "numbers": matching(r"\p{N}"),
        "controls": in_graphemes("Control", "CR", "LF"),
        "prepended": in_graphemes("Prepend"),
        "extending": in_graphemes("Extend", "ZWJ", "SpacingMark"),
    }
    lines = (f"{json.dumps(name)}: {json.dumps(table)}" for name, table in tables.items())
    path = pathlib.Path(__file__).parents[3] / "input_fns/tokenizers/characters.json"
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
