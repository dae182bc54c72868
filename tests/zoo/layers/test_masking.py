import numpy as np
import pytest
import tensorflow as tf

from input_fns.tokenizers.pieces import PieceVocabulary, Rules
from tests.zoo.layers.graphs import run
from zoo.layers import masking

PIECES = PieceVocabulary(
    rules=Rules(lowercase=True, strip_accents=True),
    vocab_size=9000,
    positions=0,
    longest_piece=0,
    pad_id=0,
    unknown_id=1,
    cls_id=2,
    sep_id=3,
    mask_id=4,
)


def hidden(ids, lengths, shape, training):
    def build():
        features = {
            "ids": tf.compat.v1.placeholder_with_default(ids, shape),
            "length": tf.constant(lengths),
            "key": tf.constant(ids[:, 1] * 977),
        }
        shown, places = masking.hide(features, PIECES, 0.15, training)
        return shown, places.take(features["ids"]), places.weights()

    shown, true, weights = run(build)[0]
    return shown, true[weights > 0]


def test_masking_follows_berts_proportions_and_spares_special_pieces():
    ids = np.tile(np.array([2, *range(10, 50), 1, 3, 0], np.int32), [1000, 1])
    shown, true = hidden(ids, [43] * 1000, [None, None], training=True)
    assert len(true) == 6000 and set(true) == set(range(10, 50))
    changed = shown != ids
    assert all(set(ids[row, changed[row]]) <= set(true[6 * row :][:6]) for row in range(1000))
    assert np.sum(shown == 4) / 6000 == pytest.approx(0.8, abs=0.02)
    assert np.sum(changed) / 6000 == pytest.approx(0.9, abs=0.02)


def test_evaluation_hides_the_same_pieces_whatever_the_batch_and_its_padding():
    ids = np.arange(10, 100, dtype=np.int32).reshape(3, 30)
    shown, true = hidden(ids, [20, 2, 0], [3, 30], training=False)
    alone, true_alone = hidden(ids[:1, :20], [20], [None, None], training=False)
    assert shown[0, :20].tolist() == alone[0].tolist()
    assert true[:3].tolist() == true_alone.tolist()
    assert len(true) == 4
