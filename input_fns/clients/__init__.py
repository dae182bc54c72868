"""What the readers and the features do, again in plain Python and NumPy.

ONNX and LiteRT cannot hold these steps, so an export in those formats gets a client with a copy of
the functions that it needs. They may use each other, by names that are imported one by one, but no
other package. Their settings are keywords, which `functools.partial` fixes.
"""
