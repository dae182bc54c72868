"""All that a target means, one file for each. head.py says what one must do."""
