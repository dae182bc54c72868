"""Layers built on `tf.nn` and raw ops."""
