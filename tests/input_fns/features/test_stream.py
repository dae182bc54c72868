import collections
import itertools
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from input_fns import format1, prepare
from input_fns.encoding import Encoding
from input_fns.errors import DataError
from input_fns.sources import open_labelled
from input_fns.sources.source import ReaderOptions
from input_fns.sources.tables import limits
from input_fns.tokenizers import stream_tokens
from input_fns.tokenizers.stream_tokens import END_OF_LINE

SPEC = format1.spec_of("stream")
CORPUS = SPEC.columns(ReaderOptions())
WINDOW = 3
LINES = [" ".join(f"w{line}.{word}" for word in range(line % 5)) for line in range(90)]


def opened(path, lines):
    path.write_text("".join(line + "\n" for line in lines))
    return open_labelled(str(path), ReaderOptions(), CORPUS, "train")


class Stream:
    def __init__(self, folder, lines=LINES, fraction=0.0, **encoding):
        data = opened(folder / "text.txt", lines)
        encoding = Encoding(**{"max_length": WINDOW, **encoding})
        draft = SPEC.draft(data.source.survey(CORPUS), vars(encoding), ReaderOptions())
        self.shards, self.held_out = prepare.cache_training(
            data, draft, seed=1, shuffle=True, eval_fraction=fraction
        )
        self.schema = prepare.fit_schema(draft, self.shards, str(folder / "schema"))
        self.order = self.schema.order()
        self.tokens = np.array(
            Path(self.schema.directory, "tokens.txt").read_text().split("\n")[:-1]
        )

    def training(self, count, seed=0, start=0):
        batches = self.order.training_batches(self.shards, 4, seed, start)
        return list(batches.take(count).as_numpy_iterator())


@pytest.fixture
def many_shards(small_shards, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 100)
    stream = Stream(tmp_path)
    assert len(stream.shards.counts) > 3
    return stream


def tokens_of(lines):
    return [token for line in lines for token in (*line.split(), END_OF_LINE)]


def lines_of(shards):
    return [text.decode() for batch in shards.batches() for text in batch["text"].numpy()]


def test_tokens_are_pythons_own_words_or_characters():
    texts = ["", " ", " a\u00a0b,\t<unk>\u3000c\n\nd ", "né 🙂\r\n<end of line>"]
    words, characters = (
        [
            [t.decode() for t in row]
            for row in stream_tokens.split(tf.constant(texts), level).to_list()
        ]
        for level in ("word", "char")
    )
    assert words == [tokens_of(text.split("\n"))[:-1] for text in texts]
    assert characters == [
        [END_OF_LINE if c == "\n" else c for c in text.replace("\r", "").replace("\xa0", " ")]
        for text in texts
    ]


@pytest.mark.parametrize(
    ("text", "expected"), [("é", " a\n\nb c"), ("", "a\n\nb c"), ("x\n", "a\n\nb c")]
)
def test_words_are_spaced_to_follow_their_prompt(text, expected):
    words = tf.constant(["a", END_OF_LINE, END_OF_LINE, "b", "c"])
    assert stream_tokens.continuation(tf.constant(text), words, "word") == expected


def test_the_vocabulary_goes_by_frequency_and_has_one_unknown(tmp_path):
    stream = Stream(tmp_path, ["b a <unk> A once", "<unk> b a"], min_count=2, lowercase=True)
    assert list(stream.tokens) == [END_OF_LINE, "<unk>", "a", "b"]


def test_evaluation_predicts_every_token_once_after_the_one_before_it(many_shards):
    batches = many_shards.order.evaluation_batches(many_shards.shards, 5)
    pairs = [
        pair
        for batch in batches.as_numpy_iterator()
        for ids, length in zip(batch["ids"], batch["length"], strict=True)
        for pair in itertools.pairwise(many_shards.tokens[ids[: length + 1]])
    ]
    expected = itertools.pairwise([END_OF_LINE, *tokens_of(LINES)])
    assert collections.Counter(pairs) == collections.Counter(expected)


def test_each_row_goes_on_where_it_left_off_and_an_epoch_covers_the_text(many_shards):
    batches = many_shards.training(60)
    starts = [index for index, batch in enumerate(batches) if not batch["continues"].any()]
    for before, after in itertools.pairwise(batches):
        if after["continues"].all():
            np.testing.assert_array_equal(after["ids"][:, 0], before["ids"][:, -1])
    epoch = starts[len(many_shards.shards.counts)]
    first, second = (np.array([b["ids"] for b in batches[i : i + epoch]]) for i in (0, epoch))
    for ids in (first, second):
        assert set(many_shards.tokens[ids[:, :, 1:]].flat) == set(tokens_of(LINES))
    assert not np.array_equal(first, second)
    assert many_shards.schema.examples == -(-len(tokens_of(LINES)) // WINDOW)


def test_a_stream_that_starts_later_is_the_rest_of_the_whole(many_shards):
    whole = many_shards.training(70)
    for step in (1, 13, 55):
        np.testing.assert_equal(many_shards.training(15, start=4 * step), whole[step : step + 15])


def test_without_shuffling_the_rows_are_the_text_in_order(tmp_path):
    stream, expected = Stream(tmp_path), tokens_of(LINES)
    batches = stream.training(-(-len(expected) // (4 * WINDOW)), seed=None)
    ids = np.concatenate([batch["ids"][:, 1:] for batch in batches], axis=1)
    assert list(stream.tokens[ids].flat)[: len(expected)] == expected


def test_the_end_is_held_out_by_its_share_of_the_characters(small_shards, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "BLOCK_BYTES", 100)
    lines = [f"é{n:08}" for n in range(80)] + ["é" * 49] * 4
    stream = Stream(tmp_path, lines, fraction=0.1, level="char")
    assert (lines_of(stream.shards), lines_of(stream.held_out.shards)) == (lines[:-2], lines[-2:])


def test_one_line_cannot_be_split(tmp_path):
    with pytest.raises(DataError, match=r"too few lines.*--eval_data"):
        Stream(tmp_path, ["only one line"], fraction=0.1)


def test_recurring_headings_are_no_leak_but_copied_text_is(tmp_path, caplog):
    schema = Stream(tmp_path, ["ANNA:", "", *LINES]).schema
    prepare.cache_evaluation(opened(tmp_path / "new.txt", ["ANNA:", "", "new " * 20]), schema)
    assert "also occur" not in caplog.text
    prepare.cache_evaluation(opened(tmp_path / "old.txt", LINES[:20]), schema)
    assert "20 of its 20 examples also occur" in caplog.text
