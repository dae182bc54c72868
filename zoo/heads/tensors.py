"""The head of a user's own model, whose model_fn makes its own loss and predictions."""

from zoo.heads.head import Head


class OwnHead(Head, name="tensors"):
    """It assumes nothing about the model."""
