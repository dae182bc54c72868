"""Exports, and predicting with them."""
