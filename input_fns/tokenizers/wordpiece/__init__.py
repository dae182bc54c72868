"""BERT's WordPiece: its tokenizer, and how a vocabulary is learnt for it."""
