"""Our networks and updates, written again in PyTorch and in Keras 3 for benchmarks.train_speed.

A network takes a batch and returns its loss. Nothing here imports `zoo`.
"""
