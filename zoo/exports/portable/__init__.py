"""Exports for runtimes other than TensorFlow: a converted network, and a client for the rest."""
