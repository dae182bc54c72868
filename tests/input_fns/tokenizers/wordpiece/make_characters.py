"""Writes characters.json, by asking Hugging Face's tokenizer about each one.

python -m tests.input_fns.tokenizers.wordpiece.make_characters
"""

import itertools
import json
import pathlib
import sys

from tokenizers.normalizers import BertNormalizer
from tokenizers.pre_tokenizers import BertPreTokenizer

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
    }
    lines = (f"{json.dumps(name)}: {json.dumps(table)}" for name, table in tables.items())
    path = pathlib.Path(__file__).parents[4] / "input_fns/tokenizers/wordpiece/characters.json"
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
