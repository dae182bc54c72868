"""A Hugging Face checkpoint's files. What its config and weights mean is a network's business."""
