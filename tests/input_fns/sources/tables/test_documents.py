import pytest

from input_fns.errors import DataError
from input_fns.sources.detection import detect
from input_fns.sources.forms import Form
from input_fns.sources.source import ReaderOptions
from input_fns.sources.tables.source import open_table
from tests.input_fns.sources.tables.reading import ONE_INPUT, later, save, train

TEXTS = ["Dull, slow and long.\n\nNever again.", "so bad", "A café to love", "fine by me"]
EXPECTED = {"text": TEXTS, "y": ["neg", "neg", "pos", "pos"]}


def fill(folder, pattern):
    for number, (text, label) in enumerate(zip(*EXPECTED.values(), strict=True)):
        save(folder, text.replace("\n", "\r\n"), pattern.format(label=label, number=number))


@pytest.mark.parametrize(
    "pattern",
    [
        "{label}/{number}.txt",
        "{label}/{number}",
        "a/b/{label}/x/{number}.md",
        "{label}/train/{number}",
    ],
)
def test_each_file_is_a_text_of_its_folders_class(tmp_path, pattern):
    fill(tmp_path, pattern)
    layout, columns = train(tmp_path, ONE_INPUT)
    assert {name: columns[name] for name in EXPECTED} == EXPECTED
    assert not layout.warnings
    assert detect(str(tmp_path), ReaderOptions()).form == Form.TEXT


def test_splits_notes_and_unlabelled_texts_are_no_classes(tmp_path):
    fill(tmp_path, "train/{label}/{number}.txt")
    for name in ("train/unsup/0.txt", "train/urls.txt", "test/pos/0.txt", "test/neg/0.txt"):
        save(tmp_path, "other words", name)
    layout, columns = train(tmp_path, ONE_INPUT)
    assert (columns["text"], columns["y"]) == (TEXTS, EXPECTED["y"])
    assert later(tmp_path, layout, labelled=True)["text"] == ["other words"] * 2


def test_each_new_file_gets_one_answer_under_its_name(tmp_path):
    fill(tmp_path, "{label}/{number}.txt")
    layout, _ = train(tmp_path, ONE_INPUT)
    names = [str(tmp_path / f"neg/{number}.txt") for number in range(2)]
    assert later(tmp_path / "neg", layout) == {"text": TEXTS[:2], "ids": names}
    assert later(names[0], layout, format="documents") == {"text": TEXTS[:1], "ids": names[:1]}
    assert later(tmp_path / "neg", layout, labelled=True)["y"] == ["neg", "neg"]
    assert later(save(tmp_path, TEXTS[0], "new/only.txt").parent, layout)["text"] == TEXTS[:1]


def test_letters_with_a_comma_on_each_line_are_no_tables(tmp_path):
    letters = {label: f"Dear Sir,\nit is {label}, I think.\nYours," for label in ("bad", "good")}
    for label, letter in letters.items():
        save(tmp_path, letter, f"{label}/1.txt")
    assert train(tmp_path, ONE_INPUT)[1]["text"] == list(letters.values())


def test_one_class_alone_is_refused(tmp_path):
    fill(tmp_path, "pos/{number}.txt")
    with pytest.raises(DataError, match="only one class"):
        train(tmp_path, ONE_INPUT)


def test_renaming_a_class_changes_the_fingerprint(tmp_path):
    fill(tmp_path, "{label}/{number}.txt")
    before = open_table(str(tmp_path), ReaderOptions()).fingerprint()
    (tmp_path / "pos").rename(tmp_path / "positive")
    assert open_table(str(tmp_path), ReaderOptions()).fingerprint() != before


def test_tables_in_folders_stay_tables(tmp_path):
    for year in (2023, 2024):
        save(tmp_path, "text\tmood\nso bad\tsad\nso good\tglad\n", f"{year}/part.txt")
    assert train(tmp_path, ONE_INPUT, label_column="mood")[1]["y"] == ["sad", "glad"] * 2
