"""Writes a checkpoint for serving, one file for each format."""
