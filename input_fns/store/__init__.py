"""Decoded examples on disk: the cache, the held-out part, and the order of reading."""
