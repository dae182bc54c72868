"""The kinds of input, one file for each. feature.py says what one must do."""
