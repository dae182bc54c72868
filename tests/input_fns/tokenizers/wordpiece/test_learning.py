import collections
import itertools
import random

import pytest

from input_fns.tokenizers.wordpiece.learning import learn


def merges_by_recounting(counts, min_count):
    words = {word: " ##".join(word).split() for word in counts}
    while True:
        pairs = collections.Counter()
        for word, pieces in words.items():
            for pair in itertools.pairwise(pieces):
                pairs[pair] += counts[word]
        best = min(pairs, key=lambda pair: (-pairs[pair], pair), default=None)
        if best is None or pairs[best] < min_count:
            return
        yield (merged := best[0] + best[1][2:])
        for word, pieces in words.items():
            spelt = "".join(f"<{piece}>" for piece in pieces)
            words[word] = spelt.replace("<{}><{}>".format(*best), f"<{merged}>")[1:-1].split("><")


@pytest.fixture
def counts():
    generator = random.Random(0)
    words = ("".join(generator.choices("abc", k=generator.randint(1, 7))) for _ in range(400))
    return collections.Counter(words)


@pytest.mark.parametrize("min_count", [1, 4])
def test_merges_equal_those_of_counting_every_pair_again(counts, min_count):
    pieces = learn(counts, 10_000, min_count)
    assert sorted(pieces[5:11]) == ["##a", "##b", "##c", "a", "b", "c"]
    assert pieces[11:] == list(dict.fromkeys(merges_by_recounting(counts, min_count)))


@pytest.mark.parametrize("size", [7, 40])
def test_the_size_is_kept_and_the_order_of_the_words_does_not_matter(counts, size):
    assert len(learn(counts, size, 1)) == size
    assert learn(dict(reversed(counts.items())), size, 1) == learn(counts, size, 1)
