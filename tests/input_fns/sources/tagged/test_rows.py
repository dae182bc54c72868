import json

import numpy as np
import pytest

from input_fns.errors import DataError
from tests.input_fns.sources.tables.reading import as_edition_1
from tests.input_fns.sources.tagged.reading import (
    WANTED,
    as_csv,
    as_json_lines,
    as_parquet,
    contents,
    is_for_the_tagger,
    opened,
)

TOKENS = [
    ["[", "Zoë", "Berg", "]", "said", '"', "it's", "NA", '"'],
    ["text", ",", "word", "in", "Köln"],
    ["Oslo"],
    ["None", "saw", "007", "."],
]
TAGS = [
    ["O", "B-PER", "I-PER", "O", "O", "O", "O", "O", "O"],
    ["O", "O", "O", "O", "B-LOC"],
    ["B-LOC"],
    ["O", "O", "B-PER", "O"],
]
PAIRS = list(zip(TOKENS, TAGS, strict=True))
BY_TOKEN = [
    (number, at, token, tag)
    for number, pair in enumerate(PAIRS)
    for at, (token, tag) in enumerate(zip(*pair, strict=True))
]


def table(header, tokens=" ".join, tags=" ".join, delimiter=","):
    return as_csv([*filter(None, [header]), *((tokens(a), tags(b)) for a, b in PAIRS)], delimiter)


def by_token(header, cells, delimiter=","):
    rows = (cells(row, *one) for row, one in enumerate(BY_TOKEN))
    return as_csv([*filter(None, [header]), *rows], delimiter)


def numpy_text(values):
    return np.array2string(np.array(values, object), max_line_width=30)


def numpy_strings(values):
    return f"[{', '.join(f'np.str_({one!r})' for one in values)}]"


RECORDS = [{"sentence_id": n, "word": token, "tag": tag} for n, _, token, tag in BY_TOKEN]
LAYOUTS = {
    "joined": table(("text", "labels")),
    "joined, with tabs": table(("text", "labels"), delimiter="\t"),
    "joined, with no quotes": "".join(f"{' '.join(a)}\t{' '.join(b)}\n" for a, b in PAIRS),
    "joined, with no header": table(None),
    "joined, with other names": table(("utterance", "slots"), delimiter=";"),
    "joined, with foreign names": table(("Satz", "Etiketten")),
    "joined by commas": table(("sentence", "word_labels"), tags=",".join),
    "joined by commas and spaces": table(("sentence", "tags"), tags=", ".join),
    "joined, in JSON": as_json_lines({"text": " ".join(a), "tags": " ".join(b)} for a, b in PAIRS),
    "a text and a list": as_json_lines({"text": " ".join(a), "labels": b} for a, b in PAIRS),
    "a text and a list's text": table(("Sentence", "Tag"), tags=str),
    "Python's lists": table(("tokens", "ner_tags"), str, str),
    "Python's lists, with tabs": table(("tokens", "ner_tags"), str, str, "\t"),
    "Python's lists, with no header": table(None, str, str),
    "JSON's lists": table(("words", "bio"), json.dumps, json.dumps),
    "NumPy's lists": table(("tokens", "ner_tags"), numpy_text, numpy_text),
    "NumPy's strings": table(("tokens", "tags"), numpy_strings, numpy_strings),
    "lists, with an index": as_csv(
        [("", "id", "tokens", "tags"), *((n, f"s{n}", *pair) for n, pair in enumerate(PAIRS))]
    ),
    "lists' texts in Parquet": as_parquet({"tokens": str(a), "tags": str(b)} for a, b in PAIRS),
    "a sentence column": by_token(("sentence", "word", "tag"), lambda r, n, at, *two: (n, *two)),
    "the same, with tabs": by_token(
        ("sent_no", "word", "ne"), lambda r, n, at, *two: (n, *two), "\t"
    ),
    "the same, with no header": by_token(None, lambda r, n, at, *two: (f"s{n}", *two)),
    "the same, below a title": "Names,,\n\n"
    + by_token(("sentence", "word", "tag"), lambda r, n, at, *two: (n, *two)),
    "the same, with other names": by_token(
        ("nr", "token", "bio"), lambda r, n, at, *two: (n, *two)
    ),
    "the same, with foreign names": by_token(
        ("Satz", "Wort", "Etikett"), lambda r, n, at, *two: (n, *two)
    ),
    "the same, last": by_token(("word", "tag", "sent"), lambda r, n, at, *two: (*two, n)),
    "only positions": by_token(("nr", "word", "tag"), lambda r, n, at, *two: (at + 1, *two)),
    "the sentence itself": by_token(
        ("sentence", "word", "tag"), lambda r, n, at, *two: (" ".join(TOKENS[n]), *two)
    ),
    "on first rows only": by_token(
        ("Sentence #", "Word", "Tag"), lambda r, n, at, *two: ("" if at else f"Sentence: {n}", *two)
    ),
    "an index and positions": by_token(
        ("", "sentence_id", "token_id", "words", "labels"), lambda *cells: cells
    ),
    "numbered within documents": by_token(
        ("doc_id", "sentence_id", "word", "tag"), lambda r, n, at, *two: (min(n, 2), n // 3, *two)
    ),
    "the same, with no header or blank lines": by_token(
        None, lambda r, n, at, *two: (f"d{min(n, 2)}", n // 3, at, *two), "\t"
    ).replace('""""', '"'),
    "ids beside blank lines": "".join(
        "\n" * (at == 0) + f"news/{n // 2} {token} {tag}\n" for n, at, token, tag in BY_TOKEN
    ),
    "columns of lists": json.dumps({"tokens": TOKENS, "tags": TAGS}),
    "columns of texts": json.dumps(
        {"text": list(map(" ".join, TOKENS)), "tags": list(map(" ".join, TAGS))}
    ),
    "columns of tokens": json.dumps({key: [one[key] for one in RECORDS] for key in RECORDS[0]}),
    "tokens in JSON": json.dumps(RECORDS, indent=2),
    "tokens in Parquet": as_parquet(RECORDS),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_sentences_and_chooses_the_tagger(tmp_path, layout):
    source = opened(tmp_path, LAYOUTS[layout])
    trained = source.survey(WANTED)
    assert contents(source, trained) == [TOKENS, TAGS]
    assert contents(source, trained, labelled=False) == [TOKENS]
    assert [line for line in trained.warnings if "above the table" not in line] == []
    assert is_for_the_tagger(tmp_path, LAYOUTS[layout])
    other = opened(tmp_path, LAYOUTS["Python's lists"]).survey(WANTED)
    assert contents(opened(tmp_path, LAYOUTS[layout]), other) == [TOKENS, TAGS]


@pytest.mark.parametrize(
    "content",
    [
        as_csv([("id", "text"), *((n, " ".join(one)) for n, one in enumerate(TOKENS))]),
        as_csv([["text"], *([" ".join(one)] for one in TOKENS)]),
        as_csv([["tokens"], *([one] for one in TOKENS)]),
        as_json_lines({"text": " ".join(one)} for one in TOKENS),
        by_token(("sentence", "word"), lambda r, n, at, token, tag: (n, token)),
        as_parquet({"sentence_id": one["sentence_id"], "word": one["word"]} for one in RECORDS),
    ],
    ids=["id and text", "text", "lists", "json", "sentence column", "parquet"],
)
@pytest.mark.parametrize("training", ["joined", "a sentence column"])
def test_sentences_to_tag_need_no_column_of_tags(tmp_path, training, content):
    layout = opened(tmp_path, LAYOUTS[training]).survey(WANTED)
    assert contents(opened(tmp_path, content, "new.csv"), layout, labelled=False) == [TOKENS]


@pytest.mark.parametrize("training", ["joined", "a sentence column"])
@pytest.mark.parametrize("labelled", [True, False])
def test_later_conll_is_not_mistaken_for_the_training_table(tmp_path, training, labelled):
    layout = opened(tmp_path, LAYOUTS[training]).survey(WANTED)
    source = opened(tmp_path, "A\tDT\tO\ntext\tNN\tO\n\nBo\tNNP\tB-PER\n")
    assert contents(source, layout, labelled)[0] == [["A", "text"], ["Bo"]]


@pytest.mark.parametrize(
    "content",
    [
        as_csv([("id", "text", "tags"), ("007", "a b", "O B-X"), ("[1.50]", "c d", "O O")]),
        "id,word,tag\n007,a,O\n007,b,B-X\n[1.50],c,O\n[1.50],d,O\n",
        as_json_lines({"id": n, "tokens": ["a"], "tags": [n]} for n in ("007", "[1.50]")),
    ],
)
def test_ids_keep_their_text(tmp_path, content):
    source = opened(tmp_path, content, id_column="id")
    assert next(source.read(source.survey(WANTED), labelled=False)).ids == ["007", "[1.50]"]


def test_flags_count_the_columns_of_the_file_and_may_add_a_joined_input(tmp_path):
    content = "id,text,pos,ner\n1,Ada ran,N V,B-PER O\n2,so did Bo,A V N,O O B-PER\n"
    assert contents(opened(tmp_path, content, label_column="3"))[-1] == [["N", "V"], list("AVN")]
    assert "--label_column=pos" in opened(tmp_path, content).survey(WANTED).warnings[0]
    layout = opened(tmp_path, content, column_types={"pos": "category"}).survey(WANTED)
    assert contents(opened(tmp_path, content), layout)[1] == [["N", "V"], list("AVN")]


def test_a_sentence_column_outranks_a_stray_blank_row_and_a_token_may_be_a_line_break(tmp_path):
    content = LAYOUTS["a sentence column"].replace("0,Berg", ",,\n0,Berg")
    assert contents(opened(tmp_path, content)) == [TOKENS, TAGS]
    tokens, _ = contents(opened(tmp_path, content.replace("saw", '"\n\n"')))
    assert tokens[-1] == ["None", "\n\n", "007", "."]


def test_a_first_tag_that_marks_no_span_is_no_header(tmp_path):
    content = "Ada PERSON\n" + "ran O\n" * 20 + "Oslo CITY\n"
    assert contents(opened(tmp_path, content))[-1] == [["PERSON", *["O"] * 20, "CITY"]]


def test_sentences_may_mostly_have_one_word(tmp_path):
    content = "text,tags\nyes,O\nOslo,B-LOC\nto Oslo,O B-LOC\nno,O\n"
    assert contents(opened(tmp_path, content))[0] == [["yes"], ["Oslo"], ["to", "Oslo"], ["no"]]


@pytest.mark.parametrize(
    ("name", "header", "text"),
    [
        ("new.txt", "", "3 people died in a crash near Oslo on Monday"),
        ("new.csv", "text\n", "a ; b"),
    ],
)
def test_a_text_to_tag_is_not_cut_into_columns(tmp_path, name, header, text):
    layout = opened(tmp_path, LAYOUTS["joined"]).survey(WANTED)
    source = opened(tmp_path, f"{header}{text}\nAda ran\n", name)
    assert contents(source, layout, labelled=False) == [[text.split(), ["Ada", "ran"]]]


def test_joined_tags_may_hold_spaces_or_be_commas(tmp_path):
    content = 'text,tags\nAda Berg ran,B-Person Name I-Person Name O\n"so , Bo","O O B-X"\n'
    assert contents(opened(tmp_path, content))[-1][0] == ["B-Person Name", "I-Person Name", "O"]
    content = 'text,tags\n"so , Bo","RB , NN"\n"Bo ,","NN ,"\n'
    assert contents(opened(tmp_path, content))[-1] == [["RB", ",", "NN"], ["NN", ","]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LAYOUTS["joined"] + "Ada ran home,B-PER O\n", "line 6: has 3 tokens but 2 of 'labels'"),
        (LAYOUTS["joined"] + "Ada ran,\n", "line 6: has 2 tokens but 0 of 'labels'"),
        ("text,label\na fine film,good\nfar too long,bad\n", "line 2: has 3 tokens but 1 of"),
        ("text,label\n去北京,O B-LOC I-LOC\n你好,O O\n", "line 2: has 1 token but 3 of 'label'"),
        ("text,source\na fine film,web\nfar too long,web\n", "line 2: has no tags .*'source'"),
    ],
)
def test_a_sentence_without_a_tag_for_each_token_is_named(tmp_path, content, message):
    with pytest.raises(DataError, match=message):
        opened(tmp_path, content).survey(WANTED)


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("word,tag\n" + "Ada,B-PER\nran,O\n" * 100, "is read as one sentence of 200 tokens"),
        ("sent_id,word,tag\n" + "1,Ada,B-PER\n2,ran,O\n" * 100, "nearly every sentence has only"),
    ],
    ids=["no sentences", "unsorted"],
)
def test_tokens_that_form_no_likely_sentences_are_warned_of(tmp_path, content, warning):
    assert warning in opened(tmp_path, content).survey(WANTED).warnings[0]


def test_a_run_of_the_first_edition_keeps_its_index_and_its_one_long_sentence(tmp_path):
    content = ",sentence,word,tag\n0,0,Ada,B-PER\n1,0,ran,O\n2,1,so,O\n3,1,on,O\n"
    layout = opened(tmp_path, content, column_types={"1": "category"}).survey(WANTED)
    assert contents(opened(tmp_path, content), as_edition_1(layout))[:2] == [
        [["Ada", "ran", "so", "on"]],
        [list("0123")],
    ]


def test_a_run_of_the_first_edition_keeps_taking_sentences_for_tokens(tmp_path):
    content = "Ada ran far off\tB-PER O O O\nso did Bo\tO O B-PER\n"
    old = as_edition_1(opened(tmp_path, content, format="conll").survey(WANTED))
    assert contents(opened(tmp_path, content), old)[0] == [["Ada ran far off", "so did Bo"]]


@pytest.mark.parametrize(
    "rows",
    [
        [("text", "label"), *[("a fine film", "very good"), ("too long", "very bad")] * 9],
        [
            ("text", "target"),
            *((f"teh cat{n}" + " a" * n, f"the cat{n}" + " a" * n) for n in range(9)),
        ],
        [("name", "city", "label"), *((f"Ada B{n}", "New York", n % 2) for n in range(9))],
        [("text", "pos", "label"), ("a fine film", "D A N", "good"), ("bad plot", "A N", "bad")],
        [("word", "label"), *((f"w{n}", "OB"[n % 2]) for n in range(20))],
        [("doc_id", "text", "label"), *((n // 3, f"it is {n}", "ab"[n % 2]) for n in range(20))],
        [("x", "y", "label"), *(([n, 1, 2], [0, 1, 0], "ab"[n % 2]) for n in range(20))],
        [("text", "steps", "label"), *(("a b", [[0, 1, n]], "ab"[n % 2]) for n in range(20))],
    ],
    ids=["labels", "corrections", "names", "parsed", "words", "documents", "vectors", "triples"],
)
def test_other_tables_are_not_taken_for_tagged_text(tmp_path, rows):
    assert not is_for_the_tagger(tmp_path, as_csv(rows), "data.csv")
