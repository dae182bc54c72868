"""The codes that a generator is given, which are drawn anew at each step."""

from input_fns.targets.masked_pieces import MaskedPieces


class Codes(MaskedPieces, name="codes"):
    """Like hidden pieces, they need no column."""
