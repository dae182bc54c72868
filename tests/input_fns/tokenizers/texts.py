"""Texts that tokenizers disagree on."""

import random
import sys

AWKWARD = [
    "",
    " \t\n",
    "Héllo, Wörld! Ça va? naïve ÅNGSTRÖM İstanbul ΟΔΟΣ ǅ ß ﬁ",
    "中文和日本語のテキスト、한국어 문장",
    "emoji 👩‍👩‍👧 🇫🇷 ❤️ in😀side",
    "con\x00trol\x01 cha\u200bracters\x7f \ufeff\ufffd\u00ad \x85\x0b\x1c",
    "a[MASK]b [mask] [MA\x01SK] [SEP][CLS] [UNK] [[PAD]] ##ing",
    "a" * 100 + " " + "b" * 101 + " " + "é" * 100,
    "x≠y e\u0301 \u1fef \u037e unaffable antidisestablishmentarianism",
    "a  b   c\n\nd \n e\t\tf  a\u00a0b\u3000c\u2009d \r\n ▁x▁▁y ",
    " it's  they'll 'S don't' 12345678 3.14 ١٢٣",
    "<s>a <mask> b</s><pad>  <mask>x<|endoftext|> y",
    "aaaaaaa    ....... ----- e\u0301\u0301 ｶﾞ ﬁ\u0301 ①½ ™",
]


def random_texts(count):
    generator = random.Random(0)
    ranges = [(32, 127)] * 8 + [(0, 0x250), (0x300, 0x530), (0x530, 0x3400), (0x3400, 0xD800)]
    ranges += [(0xE000, 0x10000), (0x10000, 0x20000), (0x20000, sys.maxunicode + 1)]

    def word():
        usual = generator.choice(ranges)
        sources = (usual if generator.random() < 0.8 else generator.choice(ranges) for _ in "12345")
        return "".join(chr(generator.randrange(*s)) for s in sources)[: generator.randint(1, 5)]

    return [" ".join(word() for _ in range(generator.randrange(12))) for _ in range(count)]
