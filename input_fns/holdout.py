"""Chooses the examples to hold out: by their content, in proportion to each label's count."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from input_fns.shards import Tensors

MOST_HELD_OUT = 10_000
_SPARE_CANDIDATES = 16  # per label, in case the first are repeated too often to fit its quota


def content_hashes(columns: Tensors) -> tf.Tensor:
    """int64 [N], equal for examples whose inputs are equal."""
    parts = [tf.fingerprint(columns[name]) for name in sorted(columns)]
    return tf.bitcast(tf.fingerprint(tf.concat(parts, axis=1)), tf.int64)


class Holdout:
    """Ranks contents in a seeded order, and holds out the first of each label.

    Copies of an example share a hash, so they are all held out or all trained on.
    """

    def __init__(self, label_counts: Sequence[int], fraction: float, seed: int) -> None:
        counts = np.array(label_counts)
        share = min(fraction, MOST_HELD_OUT / counts.sum())
        self._quotas = np.minimum(np.maximum(1, np.round(counts * share)), counts - 1).astype(int)
        self._salt = np.random.default_rng(seed).integers(2**63, dtype=np.uint64)
        self._last_rank = np.full(len(counts), np.iinfo(np.uint64).max, np.uint64)
        self._labels = np.zeros(0, np.int64)
        self._hashes = np.zeros(0, np.int64)
        self._copies = np.zeros(0, np.int64)

    def _ranks(self, hashes: np.ndarray) -> np.ndarray:
        mixed = (hashes.view(np.uint64) ^ self._salt) * np.uint64(0x9E3779B97F4A7C15)
        return (mixed ^ (mixed >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)

    def offer(self, labels: np.ndarray, hashes: np.ndarray) -> None:
        early = self._ranks(hashes) <= self._last_rank[labels]
        labels = np.concatenate([self._labels, labels[early]])
        hashes = np.concatenate([self._hashes, hashes[early]])
        copies = np.concatenate([self._copies, np.ones(early.sum(), np.int64)])
        order = np.lexsort((self._ranks(hashes), labels))
        labels, hashes, copies = labels[order], hashes[order], copies[order]

        is_first = np.r_[True, (labels[1:] != labels[:-1]) | (hashes[1:] != hashes[:-1])]
        copies = np.add.reduceat(copies, np.flatnonzero(is_first))
        labels, hashes = labels[is_first], hashes[is_first]

        room = self._quotas[labels] + _SPARE_CANDIDATES
        place = np.arange(len(labels)) - np.searchsorted(labels, labels)
        full = place == room - 1
        self._last_rank[labels[full]] = self._ranks(hashes[full])
        kept = place < room
        self._labels, self._hashes, self._copies = labels[kept], hashes[kept], copies[kept]

    def chosen(self) -> np.ndarray:
        """The hashes to hold out, once every example has been offered."""
        left = self._quotas.copy()
        chosen = []
        for label, content, copies in zip(self._labels, self._hashes, self._copies, strict=True):
            if copies <= left[label]:
                left[label] -= copies
                chosen.append(content)
        if not chosen and len(np.unique(self._hashes)) > 1:
            # Every content is repeated more often than a quota: give up the least repeated.
            fewest = np.argmin(self._copies)
            if self._copies[fewest] > 1:
                chosen.append(self._hashes[fewest])
        return np.array(chosen, np.int64)
