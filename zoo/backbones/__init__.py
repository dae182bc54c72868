"""Pretrained networks, one file for each Hugging Face `model_type`."""
