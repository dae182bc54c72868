"""Layers built on `tf.nn` and raw ops, one concept a file."""
