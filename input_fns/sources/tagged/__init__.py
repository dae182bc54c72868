"""Sentences whose tokens each have a tag: CoNLL columns, CoNLL-U, JSON Lines and Parquet."""
