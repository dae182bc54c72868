"""The PyTorch peer."""
