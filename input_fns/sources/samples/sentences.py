"""What the samples of made-up sentences share."""

import json
import random
from collections.abc import Callable

import numpy as np

from input_fns.sources.samples import rows_of
from input_fns.sources.source import Part, ReaderOptions
from input_fns.sources.stream import digest_of
from input_fns.sources.tagged.sentence import Sentence
from input_fns.sources.tagged.source import TaggedSource

COUNT = 1500

Columns = dict[str, list[str]]


class SentenceSample(TaggedSource):
    def __init__(
        self,
        name: str,
        make: Callable[[random.Random], Columns],  # one sentence, with its words first
        format: str,
        options: ReaderOptions,
        part: Part,
    ) -> None:
        generator = random.Random(0)
        examples: dict[str, Columns] = {}  # none comes twice, so none is in both parts
        while len(examples) < COUNT:
            columns = make(generator)
            words, *_ = columns.values()
            examples.setdefault(" ".join(words), columns)
        every = list(examples.values())
        chosen = [every[row] for row in rows_of(part, np.zeros(COUNT))]
        where = f"sample:{name}"
        super().__init__(
            f"made-up-{name}",
            where,
            lambda *_: (Sentence(where, f"row {n}", format, c) for n, c in enumerate(chosen, 1)),
            lambda: digest_of(json.dumps(chosen)),
            options,
        )
