import json
import re

import pytest

from input_fns.errors import DataError
from input_fns.sources.memory import InMemory
from input_fns.sources.tagged import raw_text
from tests.input_fns.sources.tagged.reading import (
    WANTED,
    as_csv,
    as_json_lines,
    as_parquet,
    contents,
    is_for_the_tagger,
    opened,
)

TEXTS = ["Nothing here", " Zoë Berg's in (Köln).", "😀😀 Bo,\nof 東京都"]
MARKED = [{}, {"Zoë Berg": "Person Name", "Köln": "LOC"}, {"Bo": "Person Name", "東京": "LOC"}]
TOKENS = [
    ["Nothing", "here"],
    ["Zoë", "Berg", "'", "s", "in", "(", "Köln", ")", "."],
    ["😀", "😀", "Bo", ",", "of", "東", "京", "都"],
]
TAGS = [
    ["O", "O"],
    ["B-Person Name", "I-Person Name", "O", "O", "O", "O", "B-LOC", "O", "O"],
    ["O", "O", "B-Person Name", "O", "O", "B-LOC", "I-LOC", "O"],
]


def examples(span=lambda *triple: list(triple), size=len):
    """Each text with its spans. `size` measures a text."""
    return [
        (text, [span(size(text[: (at := text.index(quote))]), size(text[:at] + quote), label)
                for quote, label in marked.items()])
        for text, marked in zip(TEXTS, MARKED, strict=True)
    ]  # fmt: skip


def keyed(*keys):
    return lambda *values: dict(zip(keys, values, strict=True))


def rows(text, spans, *arguments):
    return [{"id": n, text: a, spans: b} for n, (a, b) in enumerate(examples(*arguments))]


def in_utf16(text):
    return len(text.encode("utf-16-le")) // 2


def studio(start, end, label):
    return {"type": "labels", "value": {"start": start, "end": end, "labels": [label]}}


PLAIN = keyed("start", "end", "label")
PAIRS = [[text, {"entities": spans}] for text, spans in examples()]
TUPLES = [(text, {"entities": spans}) for text, spans in examples(lambda *triple: triple)]
TASKS = [
    {"data": {"text": text}, "annotations": [{"result": [*spans, {"type": "relation"}]}]}
    for text, spans in examples(studio, in_utf16)
]
FILES = {
    "doccano": as_json_lines(row | {"Comments": []} for row in rows("text", "label")),
    "doccano 1.3": as_json_lines(rows("data", "labels")),
    "doccano's objects": as_json_lines(
        row | {"relations": [], "label": []}
        for row in rows("text", "entities", keyed("start_offset", "end_offset", "label"), in_utf16)
    ),
    "Prodigy": as_json_lines(
        {"text": text, "answer": "accept", **({"spans": spans} if spans else {})}
        for text, spans in examples(PLAIN)
    ),
    "Label Studio": json.dumps(TASKS),
    "Label Studio's CSV": as_csv(
        [("text", "label"), *((a, json.dumps(b) if b else "") for a, b in examples(PLAIN))]
    ),
    "Dataturks": as_json_lines(
        {"content": text, "annotation": [
            {"label": [label], "points": [{"start": a, "end": b - 1, "text": text[a:b]}]}
            for a, b, label in spans
        ]}
        for text, spans in examples()
    ),
    "spaCy": json.dumps(PAIRS, indent=1),
    "spaCy on one line": json.dumps(PAIRS),
    "spaCy by line": as_json_lines(PAIRS),
    "spaCy in Python": f"TRAIN_DATA = {TUPLES}",
    "spaCy in CSV": as_csv([("text", "annotation"), *PAIRS]),
    "NER Annotator": json.dumps({"classes": ["LOC"], "annotations": [*PAIRS, None]}),
    "with the marked text first": as_json_lines(
        {"text": text, "spans": [[text[a:b], a, b, label] for a, b, label in spans]}
        for text, spans in examples()
    ),
    "with the marked text as the entity": as_json_lines(
        {"text": text, "spans": [
            {"type": label, "entity": text[a:b], "start": a, "end": b} for a, b, label in spans
        ]}
        for text, spans in examples()
    ),
    "bytes": as_json_lines(rows("text", "spans", PLAIN, lambda text: len(text.encode()))),
    "Parquet": as_parquet(rows("source_text", "mask", keyed("begin", "end", "type"))),
    "Parquet with a list for each key": as_parquet(
        {"text": text, "ner": {key: [one[key] for one in spans] for key in PLAIN(0, 0, 0)}}
        for text, spans in examples(PLAIN)
    ),
}  # fmt: skip


@pytest.mark.parametrize("tool", FILES)
def test_each_tools_spans_give_the_same_tags_and_choose_the_tagger(tmp_path, tool):
    source = opened(tmp_path, FILES[tool])
    layout = source.survey(WANTED)
    assert (contents(source, layout), layout.warnings) == ([TOKENS, TAGS], ())
    assert contents(source, layout, labelled=False) == [TOKENS]
    assert is_for_the_tagger(tmp_path, FILES[tool])


def test_rows_in_memory_may_have_spans():
    assert contents(InMemory(rows("text", "spans", PLAIN), {})) == [TOKENS, TAGS]


def test_new_text_is_cut_as_in_training_and_its_spans_have_offsets(tmp_path):
    layout = opened(tmp_path, FILES["doccano"]).survey(WANTED)
    lines = "".join(text.replace("\n", " ") + "\n" for text in TEXTS)
    for source in (
        opened(tmp_path, lines),
        opened(tmp_path, as_csv([("id", "text"), *enumerate(TEXTS)]), "new.csv"),
        InMemory(TEXTS, {}),
        InMemory([{"text": text} for text in TEXTS], {}),
    ):
        (sentences,) = contents(source, layout, labelled=False)
        assert sentences == TOKENS
        wanted = {"text": "Zoë Berg's", "start_offset": 1, "end_offset": 11}
        assert raw_text.passage(sentences[1], 0, 4) == wanted


def test_accents_vowel_signs_and_skin_tones_stay_with_their_tokens():
    tokens = ["Zoe\u0308s", "दिल्ली", "👍🏽", "❤️", "a1"]
    assert raw_text.words_and_punctuation(" ".join(tokens)) == tokens


def test_prodigys_own_tokens_are_kept_and_their_numbers_outrank_offsets(tmp_path):
    tokens = ["The", "U.S.", "Army", "'s", "here"]
    span = {"start": 4, "end": 8, "token_start": 1, "token_end": 2, "label": "ORG"}
    row = {"text": "The U.S. Army's here", "tokens": [{"text": t} for t in tokens], "spans": [span]}
    found = contents(opened(tmp_path, as_json_lines([row])))
    assert found == [[tokens], [["O", "B-ORG", "I-ORG", "O", "O"]]]


@pytest.mark.parametrize(
    ("spans", "tags", "warning"),
    [
        ([[3, 9, "A"]], "O B-A O", None),
        ([[0, 3, "A"], [0, 3, "A"], [4, 8, "A"]], "B-A B-A O", None),
        ([[0, 6, "A"]], "B-A I-A O", "line 1: the 'A' span 'Ada Be' cuts a token.*1 later case"),
        ([[4, 8, "B"], [0, 8, "A"]], "B-A I-A O", "the 'B' span 'Berg' overlaps another"),
        ([[0, 3, "A"], [3, 4, "B"]], "B-A O O", "the 'B' span ' ' is blank"),
        ([{"start": 0, "end": 3, "label": "A", "text": "ran"}], "B-A O O", "not the text that it"),
    ],
)
def test_spans_that_do_not_fit_the_tokens_are_mended_with_a_warning(tmp_path, spans, tags, warning):
    source = opened(tmp_path, as_json_lines([{"text": "Ada Berg ran", "label": spans}] * 2))
    layout = source.survey(WANTED)
    assert contents(source, layout)[-1][0] == tags.split()
    assert [bool(re.search(warning, line)) for line in layout.warnings] == [True] * bool(warning)


@pytest.mark.parametrize(
    ("span", "message"),
    [
        ([4, 9, "A"], "line 2: has a span from 4 to 9, in a text of 7 characters"),
        ([-1, 3, "A"], "line 2: has a span from -1 to 3"),
        ([3, 0, "A"], "line 2: has a span from 3 to 0"),
        ([0, "x", "A"], "line 2: 'label' holds .* but a span must be like"),
    ],
)
def test_a_span_that_cannot_be_placed_is_named(tmp_path, span, message):
    content = as_json_lines({"text": "Ada ran", "label": [one]} for one in ([0, 3, "A"], span))
    with pytest.raises(DataError, match=message):
        opened(tmp_path, content).survey(WANTED)


def test_a_task_that_nobody_has_annotated_is_no_example_of_a_text_without_spans(tmp_path):
    skipped = [[], [{"result": [], "was_cancelled": True}]]
    content = json.dumps([*TASKS, *({"data": {"text": "Bo"}, "annotations": a} for a in skipped)])
    source = opened(tmp_path, content)
    layout = source.survey(WANTED)
    assert contents(source, layout) == [TOKENS, TAGS]
    assert "has not been annotated, so it is left out (and 1 later case)" in layout.warnings[0]
    assert len(contents(source, layout, labelled=False)[0]) == 5


def test_a_later_file_may_have_no_spans_but_must_have_their_column(tmp_path):
    layout = opened(tmp_path, FILES["doccano"]).survey(WANTED)
    assert contents(opened(tmp_path, '{"text": "so on", "label": []}'), layout)[1] == [["O", "O"]]
    with pytest.raises(DataError, match="line 1: has no tags"):
        contents(opened(tmp_path, '{"text": "so on"}'), layout)
