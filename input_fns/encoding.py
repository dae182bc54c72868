"""The settings of features. Importing this does not import TensorFlow."""

import dataclasses


@dataclasses.dataclass(frozen=True, kw_only=True)
class Encoding:
    """How raw values become features. A model sets these through hparams of the same names."""

    image_size: int | None = None
    channels: int | None = None
    number_bins: int | None = None
    vocab_size: int = 30_000
    min_count: int = 1
    max_length: int = 512
    lowercase: bool = True
    vectors: str | None = None
    pretrained: str | None = None
    level: str = "word"
    encoder: str | None = None
    max_word_length: int = 20
