"""What the tasks of BERT's encoder share."""

from zoo.tasks.classification import Classification
from zoo.tasks.task import Task

_MOST_PIECES = 8192


class BoundedBatches(Task):
    """Attention's memory grows with the square of a text's length."""

    def evaluation_batch_size(self, batch_size: int) -> int:
        return max(batch_size, min(256, _MOST_PIECES // self.modality.encoding.max_length))


class PieceClassification(BoundedBatches, Classification):
    pass
