"""Text as ids, in core TensorFlow ops so that an export does the same, and the vocabularies."""
