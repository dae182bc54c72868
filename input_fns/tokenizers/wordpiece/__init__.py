"""BERT's WordPiece: a vocabulary that is learnt or comes with a checkpoint, and its tokenizer."""

from input_fns.tokenizers.wordpiece.fitting import fit
from input_fns.tokenizers.wordpiece.tokenizer import Tokenizer

__all__ = ["Tokenizer", "fit"]
