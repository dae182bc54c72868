"""Sentences whose tokens each have a tag, from a token in each row or a sentence in each row."""
