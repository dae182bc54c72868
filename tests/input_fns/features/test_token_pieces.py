import numpy as np
import pytest
import tensorflow as tf

from input_fns.features.token_pieces import windows

FIRST, LAST = -1, -2


@pytest.mark.parametrize("size", [4, 5, 12, 200])
def test_every_token_is_found_in_a_window_of_its_own_sentence_with_context(size):
    length = np.int32([3, 0, 40, 1, 9])
    counts = np.random.default_rng(0).integers(1, 4, length.sum())
    pieces = tf.RaggedTensor.from_row_lengths(np.arange(counts.sum()), counts)
    found = {n: v.numpy() for n, v in windows(pieces, length, size, FIRST, LAST).items()}
    rows = [row[:count] for row, count in zip(found["pieces"], found["piece_count"], strict=True)]
    assert all(len(row) <= size and (row[0], row[-1]) == (FIRST, LAST) for row in rows)

    starts = np.r_[0, np.cumsum(counts)]
    borders = starts[np.r_[0, np.cumsum(length)]]
    for token, sentence in enumerate(np.repeat(np.arange(len(length)), length)):
        window, place = found["first_pieces"][token]
        seen, (begin, end) = rows[window][1:-1], borders[sentence : sentence + 2]
        assert rows[window][place] == starts[token]
        assert list(seen) == list(range(seen[0], seen[0] + min(size - 2, end - begin)))
        margin = (size - 2) // 4
        assert begin <= seen[0] <= max(begin, starts[token] - margin)
        assert min(end - 1, starts[token] + margin) <= seen[-1] < end
