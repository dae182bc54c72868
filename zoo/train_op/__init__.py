"""The shared train-op builder. docs/train-op.md is its reference."""

from zoo.train_op.builder import build_train_op

__all__ = ["build_train_op"]
