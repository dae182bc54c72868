import csv
import gzip
import json
import re

import pyarrow as pa
import pyarrow.parquet
import pytest

from input_fns.errors import DataError
from input_fns.sources.source import ReaderOptions
from input_fns.sources.tagged.sentence import MOST_TOKENS
from input_fns.sources.tagged.source import open_tagged
from tests.input_fns.sources.tables.reading import as_edition_1
from tests.input_fns.sources.tagged.reading import (
    WANTED,
    as_csv,
    contents,
    is_for_the_tagger,
    opened,
)

TOKENS = [["#", "1", "Zoë", "Berg"], ["#tag", '"', "in", "Köln", "#"]]
POS = [["#", "CD", "NNP", "NNP"], ["NN", '"', "IN", "NNP", "#"]]
TAGS = [["O", "O", "B-PER", "I-PER"], ["O", "O", "O", "B-LOC", "O"]]


def columns(*lists, between=" ", blank="", before=""):
    sentences = zip(*(lists or (TOKENS, POS, TAGS)), strict=True)
    rows = ("".join(between.join(row) + "\n" for row in zip(*s, strict=True)) for s in sentences)
    return "".join(f"{before}{lines}{blank}\n" for lines in rows)


def json_lines(**lists):
    rows = zip(*lists.values(), strict=True)
    return "".join(json.dumps(dict(zip(lists, row, strict=True))) + "\n" for row in rows)


def saved(rows, delimiter):
    return as_csv(rows, delimiter, quoting=csv.QUOTE_ALL)


CLEAN, TABBED = columns(), columns(between="\t")
FORMS = {
    "spaces": CLEAN,
    "tabs": TABBED,
    "aligned": columns(between="   "),
    "doubled tabs": columns(between="\t\t"),
    "tabs and spaces": TABBED.replace("Berg\tNNP\t", "Berg NNP "),
    "lone tabs": columns(between="\t", blank="\t"),
    "padded by a spreadsheet": columns(between="\t", blank="\t\t").replace("\n", "\t\n"),
    "no last newline": CLEAN.rstrip(),
    "many blank lines": "\n\n" + columns(blank=" \n\n"),
    "documents": columns(before="-DOCSTART- -X- -X- O\n\n"),
    "documents with no gap": columns(before="-DOCSTART-\n"),
    "comments": columns(before="# sent_id = 1\n# a comment\n#\n# text = # 1\n"),
    "comments among tabs": columns(between="\t", before="# a comment\n#\tsource\n"),
    "header": "word\tpos\tner\n" + TABBED,
    "numbered": columns([list("1234"), list("12345")], TOKENS, POS, TAGS, between="\t"),
    "a column of blanks": columns(TOKENS, POS, [["_"] * 4, ["_"] * 5], TAGS),
    "remarks last": columns(TOKENS, POS, TAGS, [["seen"] * 4, ["seen"] * 5]),
    "semicolons": columns(between=";", blank=";;"),
    "all quoted": saved(csv.reader(TABBED.splitlines(), "excel-tab", quoting=csv.QUOTE_NONE), "\t"),
    "a data frame": saved(
        [("Sentence #", "Word", "POS", "Tag")]
        + [
            ("" if at else f"Sentence: {number}", *row)
            for number, sentence in enumerate(zip(TOKENS, POS, TAGS, strict=True))
            for at, row in enumerate(zip(*sentence, strict=True))
        ],
        ",",
    ),
    "crlf and bom": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "joined with cat": columns(before="\ufeff"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": TABBED.encode("utf-16"),
    "latin-1": CLEAN.encode("latin-1"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_columns_read_alike_however_they_are_written(tmp_path, form):
    assert contents(opened(tmp_path, FORMS[form])) == [TOKENS, POS, TAGS]


def test_tags_may_come_first_and_a_token_may_be_or_hold_a_space(tmp_path):
    assert contents(opened(tmp_path, columns(TAGS, TOKENS, between="\t"))) == [TOKENS, TAGS]
    tokens, tags = [["Hà Nội", "\xa0", "!"]], [["B-LOC", "O", "O"]]
    assert contents(opened(tmp_path, columns(tokens, tags, between="\t"))) == [tokens, tags]
    tokens = [["京", " ", "\u3000"]]
    assert contents(opened(tmp_path, columns(tokens, tags))) == [tokens, tags]


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"label_column": "2", "ignore_columns": ("3",)}, [TOKENS, POS]),
        ({"ignore_columns": ("column2",)}, [TOKENS, TAGS]),
        ({"column_names": ("w", "p", "t"), "ignore_columns": ("p",)}, [TOKENS, TAGS]),
        ({"column_names": ("w", "p", "t"), "label_column": "p"}, [TOKENS, TAGS, POS]),
        ({"text_column": "2"}, [POS, TOKENS, TAGS]),
    ],
)
def test_flags_choose_the_columns_for_training_and_for_later_files(tmp_path, options, wanted):
    source = opened(tmp_path, CLEAN, **options)
    assert contents(source) == wanted
    assert contents(opened(tmp_path, CLEAN), source.survey(WANTED)) == wanted


def test_a_whole_tag_or_a_type_can_be_renamed(tmp_path):
    tags = contents(opened(tmp_path, CLEAN, label_map={"PER": "person", "B-LOC": "O"}))[-1]
    assert tags == [["O", "O", "B-person", "I-person"], ["O"] * 5]


def test_json_and_parquet_use_further_lists_only_when_asked(tmp_path):
    lists = {"id": ["a", "b"], "tokens": TOKENS, "pos_tags": POS, "ner_tags": TAGS}
    pyarrow.parquet.write_table(pa.table(lists), tmp_path / "data.parquet")
    for content in (json_lines(**lists), (tmp_path / "data.parquet").read_bytes()):
        source = opened(tmp_path, content, id_column="id")
        layout = source.survey(WANTED)
        assert contents(source) == [TOKENS, TAGS]
        assert "--column_types=pos_tags=category" in layout.warnings[0]
        assert next(source.read(layout, labelled=False)).ids == ["a", "b"]
        asked = opened(tmp_path, content, column_types={"pos_tags": "category"})
        assert contents(asked) == [TOKENS, POS, TAGS]


@pytest.mark.parametrize("tokens", [["2020-01-01", "1999-12-31"], ["in", 1999]])
def test_json_tokens_keep_their_spelling_and_numbered_tags_can_be_named(tmp_path, tokens):
    content = json_lines(tokens=[tokens], tags=[[0, 1]])
    found = contents(opened(tmp_path, content, label_map={"0": "O", "1": "B-DATE"}))
    assert found == [[list(map(str, tokens))], [["O", "B-DATE"]]]


CONLLU = """# sent_id = s1
# text = Vámonos # mar
1-2	Vámonos	_	_	_	_	_	_	_	_
1	Vamos	ir	VERB	v	_	0	root	_	_
2	nos	yo	PRON	p	_	1	obj	_	_
2.1	va	ir	VERB	v	_	_	_	1:conj	_
3	#	#	SYM	s	_	1	dep	_	_
4	10 000	10 000	NUM	n	_	1	obl	_	SpaceAfter=No
"""


def test_conllu_gives_its_syntactic_words_and_their_parts_of_speech(tmp_path):
    words = [["Vamos", "nos", "#", "10 000"]]
    source = opened(tmp_path, CONLLU, id_column="sent_id")
    assert contents(source) == [words, [["VERB", "PRON", "SYM", "NUM"]]]
    assert next(source.read(source.survey(WANTED), labelled=False)).ids == ["s1"]
    assert contents(opened(tmp_path, CONLLU, label_column="XPOS")) == [words, [list("vpsn")]]
    plus = "# global.columns = ID FORM NE\n1\tAda\tB-PER\n2\tran\tO\n"
    assert contents(opened(tmp_path, plus)) == [[["Ada", "ran"]], [["B-PER", "O"]]]


def test_in_conllu_a_sentence_with_an_underscore_for_a_tag_is_left_out(tmp_path):
    content = CONLLU + "\n" + CONLLU.replace("PRON", "_")
    source = opened(tmp_path, content)
    layout = source.survey(WANTED)
    assert (layout.rows, len(contents(source)[0]), "_" in layout.label_counts) == (1, 1, False)
    assert "line 13: the token 'nos' has `_` in 'upos'" in layout.warnings[0]
    assert len(contents(source, layout, labelled=False)[0]) == 2
    assert contents(source, as_edition_1(layout))[1][1][1] == "_"
    assert contents(opened(tmp_path, content, label_map={"_": "X"}))[1][1][1] == "X"


def respelt(spell, outside="O"):
    return [[spell(*tag.split("-")) if "-" in tag else outside for tag in tags] for tags in TAGS]


@pytest.mark.parametrize("between", [" ", "\t"])
@pytest.mark.parametrize(
    "tags",
    [
        respelt(lambda prefix, kind: f"{prefix}-{kind}".lower(), "o"),
        respelt("{1}_{0}".format, "-"),
        respelt("{}-{}".format, "0"),
        respelt("{}-{} Name".format),
        respelt("{} {}".format),
    ],
    ids=lambda tags: tags[0][2],
)
def test_the_column_of_spans_is_found_in_any_notation(tmp_path, tags, between):
    content = columns(TOKENS, POS, tags, between=between)
    assert contents(opened(tmp_path, content)) == [TOKENS, POS, tags]
    layout = opened(tmp_path, content).survey(WANTED)
    assert (layout.tagging.scheme, len(layout.tagging.types), layout.warnings) == ("IOB2", 2, ())
    assert is_for_the_tagger(tmp_path, content)


def test_most_tags_may_hold_a_space(tmp_path):
    content = "Ada -X- _ B-Full Name\nBerg -X- _ I-Full Name\nran -X- _ O\n"
    assert contents(opened(tmp_path, content))[-1] == [["B-Full Name", "I-Full Name", "O"]]


def test_a_type_is_renamed_in_any_notation_but_in_the_first_edition(tmp_path):
    tags = respelt("{1}_{0}".format, "-")
    source = opened(tmp_path, columns(TOKENS, tags), label_map={"PER": "P", "LOC": "-"})
    assert contents(source)[-1] == [["-", "-", "P_B", "P_I"], ["-"] * 5]
    old = as_edition_1(opened(tmp_path, columns(TOKENS, tags)).survey(WANTED))
    assert contents(source, old)[-1] == tags


CHUNKS = [["O", "B-NP", "I-NP", "I-NP"], ["B-NP", "O", "B-PP", "B-NP", "O"]]
SHAPES = [list("sdww"), list("wswws")]


@pytest.mark.parametrize(
    ("content", "taken", "warning"),
    [
        (CLEAN, 3, None),
        (columns(TOKENS, TAGS, POS), 2, None),
        ("word entity pos\n" + columns(TOKENS, TAGS, POS), 2, None),
        (columns(TOKENS, TAGS, CHUNKS), 3, "column 2, .* could be the tags too.* --label_column=2"),
        (columns(TOKENS, POS, SHAPES), 3, "column 2, .* could be the tags too"),
        (columns(TOKENS, [list("2566"), list("66606")]), 2, "its tags mark no spans"),
        (
            columns(TOKENS, TAGS).lower().replace("in o", "in x"),
            2,
            "mark no spans.* --label_map=x=o",
        ),
        (CLEAN.replace("B-LOC", "B-per"), 3, "--label_map=per=PER"),
        (CLEAN.replace("B-LOC", "B-PER sic"), 3, "'PER sic' and 'PER' are learnt as two types"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_column_of_tags_is_announced_and_any_doubt_with_it(tmp_path, content, taken, warning):
    layout = opened(tmp_path, content).survey(WANTED)
    assert re.search(f"tokens in column 1.* tags, .* in column {taken}", layout.task_notes[0])
    assert [bool(re.search(warning, line)) for line in layout.warnings] == [True] * bool(warning)


BLANKS = [[""] * 4, [""] * 5]


@pytest.mark.parametrize(
    ("content", "wanted"),
    [
        (CLEAN, [TOKENS, POS]),
        (columns(TOKENS, POS), [TOKENS, POS]),
        (columns(TOKENS), [TOKENS, BLANKS]),
        (json_lines(words=TOKENS), [TOKENS, BLANKS]),
        ("".join(" ".join(one) + "\n" for one in TOKENS), [TOKENS, BLANKS]),
        ("Ada ran home\n\n", [[["Ada", "ran", "home"], []], [[""] * 3, []]]),
        ("Ada ran\n", [[["Ada", "ran"]], [[""] * 2]]),
        ("", [[], []]),
    ],
    ids=["tagged", "untagged", "tokens", "json", "lines", "three words", "two words", "empty"],
)
def test_sentences_to_tag_may_come_in_any_form(tmp_path, content, wanted, caplog):
    layout = opened(tmp_path, CLEAN).survey(WANTED)
    assert contents(opened(tmp_path, content), layout, labelled=False) == wanted
    assert ("lacks 'column2'" in caplog.text) == (wanted[1] not in (POS, []))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "has no sentences"),
        (CLEAN.replace("Berg NNP", "Berg"), {}, "line 4: has 2 columns where other lines have 3"),
        (CLEAN.replace("#tag NN O", "#tag"), {}, "line 6: has 1 column"),
        (TABBED.replace("\tI-PER", "\t"), {}, "line 1: the sentence's token 'Berg' has no tag"),
        (CLEAN.replace("IN O", "IN 0"), {}, "line 6: .* '0'.*--label_map=0=O"),
        (columns(TOKENS), {}, "has one column, so no tags"),
        ("a O\nb O\n", {}, "every token has the tag 'O'"),
        ("a O\n" * (MOST_TOKENS + 1), {}, "line 1: has more than the limit"),
        ("".join(f"a t{n}\n" for n in range(2001)), {}, "limit of 2,000 different tags"),
        (CLEAN, {"label_column": "ner"}, "has no column 'ner' for --label_column"),
        (CLEAN, {"column_names": ("a", "b")}, "has 3 columns, but their names are"),
        (CLEAN, {"format": "xml"}, "this model reads conll"),
        (CONLLU.replace("\tobj", ""), {}, "line 5: has 9 columns where CoNLL-U has 10"),
        (json_lines(tokens=TOKENS, tags=TAGS[::-1]), {}, "line 1: has 4 tokens but 5 of 'tags'"),
        (json_lines(text=["Ada ran"], label=["x"]), {}, "line 1: has 2 tokens but 1 of 'label'"),
        (json_lines(x=[1], y=[2]), {}, "line 1: has no tokens, .* 'x', 'y'"),
        (CLEAN.replace("B-PER\nBerg", "B-PER Berg"), {}, "line 3: has 6 columns"),
        (CONLLU, {"label_column": "deprel", "label_map": {"obj": "_"}}, "--label_map=_=X"),
        (json_lines(tokens=TOKENS), {}, "line 1: has no tags"),
        ("#FORMAT=WebAnno TSV 3.3\n", {}, "export it as CoNLL"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_is_named(tmp_path, content, options, message):
    with pytest.raises(DataError, match=message):
        opened(tmp_path, content, **options).survey(WANTED)


def test_a_tag_that_the_model_cannot_give_is_warned_of_and_only_such_tags_are_an_error(
    tmp_path, caplog
):
    layout = opened(tmp_path, CLEAN).survey(WANTED)
    contents(opened(tmp_path, CLEAN.replace("I-PER", "E-PER").replace("B-LOC", "S-LOC")), layout)
    assert not caplog.text
    contents(opened(tmp_path, CLEAN.replace("B-LOC", "B-LOCATION")), layout)
    assert "'B-LOCATION' was never seen in training, so its tokens (1) count" in caplog.text
    assert "the nearest known label is 'B-LOC'" in caplog.text
    with pytest.raises(DataError, match="--label_map=B-per=B-PER"):
        contents(opened(tmp_path, CLEAN.replace("PER", "per").replace("LOC", "loc")), layout)


def test_a_column_that_gives_the_answer_away_is_warned_of(tmp_path):
    (warning,) = opened(tmp_path, columns(TOKENS, TAGS, TAGS) * 10).survey(WANTED).warnings
    assert "'column2' alone tells the tag" in warning


@pytest.mark.parametrize(
    ("name", "sentences", "tokens"),
    [
        ("conll2000/test.txt", 2012, 47377),
        ("wnut17/train.conll", 3394, 62730),
        ("wnut17/test.conll", 1287, 23394),
    ],
)
def test_public_files_have_their_published_counts(shared_data, name, sentences, tokens):
    layout = open_tagged(str(shared_data / name), ReaderOptions(), WANTED, "train").survey(WANTED)
    assert (layout.rows, sum(layout.label_counts.values())) == (sentences, tokens)
    assert layout.tagging.scheme == "IOB2"
