"""Training speed beside PyTorch and Keras 3. `python -m benchmarks.train_speed --help`."""
