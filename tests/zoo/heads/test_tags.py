import itertools

import numpy as np
import pytest
import tensorflow as tf

from input_fns.sources.tagged import schemes
from input_fns.sources.tagged.tag_set import TagSet
from tests.input_fns.sources.tagged.reading import layout_of
from zoo.heads.span_metrics import span_metrics, spelled
from zoo.layers import crf

# A long span, one that touches it, a span of another type, and one after a gap.
SPELLINGS = {
    "IOB1": "I-A I-A I-A B-A I-B O I-A I-A",
    "IOB2": "B-A I-A I-A B-A B-B O B-A I-A",
    "IOE2": "I-A I-A E-A E-A E-B O I-A E-A",
    "IOBES": "B-A I-A E-A S-A S-B O B-A E-A",
    "BILOU": "B_A I_A L_A U_A U_B O B_A L_A",
    "BMES": "B-A M-A E-A S-A S-B O B-A E-A",
}


def states_of(sentences, tag_set):
    return tf.ragged.constant([tag_set.states(tags) for tags in sentences], tf.int32).to_tensor()


def scored(true, predicted, tag_set):
    """In two batches."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        states = [states_of(tags, tag_set) for tags in (predicted, true)]
        length = tf.constant(list(map(len, true)))
        half = tf.compat.v1.placeholder(tf.int32, [])
        metrics = span_metrics(*(one[half::2] for one in (*states, length)), tag_set)
        session.run(tf.compat.v1.local_variables_initializer())
        for number in (0, 1):
            session.run(metrics["accuracy"][1], {half: number})
        return session.run({name: value for name, (value, _) in metrics.items()})


@pytest.mark.parametrize("scheme", SPELLINGS)
def test_every_scheme_is_detected_has_the_same_states_and_is_spelled_back(scheme):
    tags = SPELLINGS[scheme].split()
    tag_set = TagSet(layout_of([tags]))
    assert tag_set.scheme == scheme
    assert list(tag_set.states(tags)) == [1, 2, 3, 4, 8, 0, 1, 3]
    assert [tag.decode() for tag in spelled(states_of([tags], tag_set), tag_set)[0].numpy()] == tags


@pytest.mark.parametrize(
    "text",
    [
        "b-a i-a i-a b-a b-b o b-a i-a",
        "A-B A-I A-E A-S B-S O A-B A-E",
        "a_b a_i a_i a_b b_b - a_b a_i",
        "B.A I.A I.A B.A B.B 0 B.A I.A",
    ],
)
def test_every_notation_has_the_same_states_and_is_spelled_back(text):
    tags = text.split()
    tag_set = TagSet(layout_of([tags]))
    assert list(tag_set.states(tags)) == [1, 2, 3, 4, 8, 0, 1, 3]
    assert [tag.decode() for tag in spelled(states_of([tags], tag_set), tag_set)[0].numpy()] == tags


@pytest.mark.parametrize(
    ("tags", "scheme"),
    [
        ("b i o", "IOB2"),
        ("size_s size_m", "plain"),
        ("B I O", "IOB2"),
        ("B M E S", "BMES"),
        ("N V O S L", "plain"),
        ("PER O", "plain"),
    ],
)
def test_tags_without_types_mark_spans_only_if_all_of_them_do(tags, scheme):
    assert layout_of([tags.split()]).tagging.scheme == scheme


def test_conllevals_sample_gets_its_published_scores(shared_data):
    text = (shared_data / "conlleval" / "output.txt").read_text()
    rows = [[line.split() for line in part.splitlines()] for part in text.strip().split("\n\n")]
    true, predicted = ([[cells[at] for cells in one] for one in rows] for at in (-2, -1))
    scores = scored(true, predicted, TagSet(layout_of(true + predicted)))
    assert list(scores["class_counts"].sum(axis=0)) == [371, 539, 459]
    figures = [round(100 * scores[name], 2) for name in ("precision", "recall", "f1")]
    assert figures == [68.83, 80.83, 74.35]


@pytest.mark.parametrize("prefixes", ["BI", "BIES"])
def test_random_tags_legal_or_not_score_as_in_seqeval(prefixes):
    peer = pytest.importorskip("seqeval.metrics.sequence_labeling")
    generator = np.random.default_rng(0)
    names = ["O", *(f"{prefix}-{kind}" for prefix in prefixes for kind in "AB")]
    true = [generator.choice(names, size).tolist() for size in generator.integers(0, 12, 200)]
    predicted = [
        [tag if generator.random() < 0.8 else str(generator.choice(names)) for tag in tags]
        for tags in true
    ]
    scores = scored(true, predicted, TagSet(layout_of(true)))
    overall = peer.precision_recall_fscore_support(true, predicted, average="micro")
    assert [scores[name] for name in ("precision", "recall", "f1")] == pytest.approx(overall[:3])
    hits, found, wanted = scores["class_counts"][:2].T
    precision, recall, _, support = peer.precision_recall_fscore_support(true, predicted)
    np.testing.assert_allclose([hits / found, hits / wanted, wanted], [precision, recall, support])


def test_a_span_of_an_unseen_type_and_a_stray_tag_count_as_missed():
    tag_set = TagSet(layout_of([["B-A", "O"]]))
    scores = scored([["B-A", "B-X", "I-X", "?"]], [["B-A", "O", "O", "O"]], tag_set)
    assert (scores["precision"], scores["recall"], scores["accuracy"]) == (1, 1 / 3, 0.25)


def test_whatever_the_scores_only_legal_sequences_are_decoded():
    tag_set = TagSet(layout_of([SPELLINGS["IOBES"].split()]))
    start, moves, end = (np.where(x, 0, crf.FORBIDDEN).astype("f") for x in tag_set.legal())
    generator = np.random.default_rng(0)
    scores = tf.constant(20 * generator.normal(size=(200, 6, tag_set.size)), tf.float32)
    length = generator.integers(1, 7, 200, np.int32)
    paths = crf.best_path(crf.with_borders(scores, length, start, end), moves, length)
    seen = set()
    for padded, count in zip(spelled(paths, tag_set).numpy(), length, strict=True):
        tags = ["O", *(tag.decode() for tag in padded[:count]), "O"]
        seen.update(tags)
        for tag, following in itertools.pairwise(tags):
            assert (tag[0] in "BI") == (following[0] in "IE")
            assert tag[0] not in "BI" or schemes.parts(tag)[2] == schemes.parts(following)[2]
    assert seen == set(SPELLINGS["IOBES"].split())
