"""BERT's WordPiece: a vocabulary that is learnt or comes with a checkpoint, and its tokenizer."""
