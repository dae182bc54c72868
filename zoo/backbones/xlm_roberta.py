"""XLM-R (Conneau et al., 2020): RoBERTa's network, for a hundred languages."""

from zoo.backbones.roberta import Roberta


class XlmRoberta(Roberta, name="xlm_roberta"):
    """Only its tokenizer differs."""
